//! Uses two libraries that know nothing of each other. Their work runs as one loop.

use weld::{Error, Lazy};

fn main() -> Result<(), Error> {
    let prices: Vec<f64> = (0..1_000_000).map(|order| f64::from(1 + order % 100)).collect();
    let units: Vec<f64> = (0..1_000_000).map(|order| f64::from(1 + order % 4)).collect();

    let revenue = vectors::multiply(&Lazy::new(&prices), &Lazy::new(&units));
    let large = vectors::at_least(&vectors::scale(&revenue, 1.25), 100.0);
    let (mean, extremes) = (statistics::mean(&large), statistics::extremes(&large));

    let fusion = &weld::explain((&mean, &extremes))?.programs[0].fusion;
    println!("loops: {}, stored vectors: {}", fusion.loops.len(), fusion.stored.len());

    let (mean, (least, greatest)) = weld::evaluate((&mean, &extremes))?;
    println!("large orders: mean {mean:.2}, from {least} to {greatest}");
    Ok(())
}
