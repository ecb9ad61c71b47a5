//! The cases of `bench/cells/families` that have `rust=True`. Each call builds its graph anew.

use weld::builders::{build, vecmerger};
use weld::{Lazy, MergeOp};

use crate::Result;
use crate::columns::Folder;

pub type Call<'a> = Box<dyn Fn() -> Result<()> + 'a>;

/// Loads the inputs, and gives a call that evaluates the expression to a scalar, vector or dict.
macro_rules! case {
    ($folder:ident, $kind:ident, |$($name:ident: $type:tt),*| $lazy:expr) => {{
        $(let $name = case!(@load $folder, $name, $type);)*
        Box::new(move || {
            $(let $name = Lazy::new($name);)*
            let lazy = $lazy;
            let value = lazy.evaluate()?;
            case!(@$kind $folder, value)
        })
    }};
    (@load $folder:ident, $name:ident, str) => { $folder.texts(stringify!($name))? };
    (@load $folder:ident, $name:ident, $type:ty) => { $folder.numbers::<$type>(stringify!($name))? };
    (@scalar $folder:ident, $value:ident) => { $folder.save(0, [$value].into_iter()) };
    (@vector $folder:ident, $value:ident) => { $folder.save(0, $value.iter().copied()) };
    (@dict $folder:ident, $value:ident) => {{
        $folder.save(0, $value.iter().map(|(key, _)| key))?;
        $folder.save(1, $value.iter().map(|(_, total)| total))
    }};
}

pub fn load<'a>(name: &str, folder: &'a Folder) -> Result<Call<'a>> {
    Ok(match name {
        "elementwise/axpy" => {
            case!(folder, vector, |x: f64, y: f64| x.zip(&y).map(|(x, y)| x * 2.5 + y))
        }
        "elementwise/math_float32" => {
            case!(folder, vector, |x: f32, y: f32| x.zip(&y).map(|(x, y)| x.exp() * y.sin()))
        }
        "elementwise/bits_uint8" => {
            case!(folder, vector, |x: u8, y: u8| x.zip(&y).map(|(x, y)| (x & y) + (x ^ y)))
        }
        "reductions/sum" => case!(folder, scalar, |x: f64| x.sum()),
        "reductions/max_int16" => case!(folder, scalar, |x: i16| x.max()),
        "masks/select_half" => case!(folder, vector, |x: f64| x.filter(|x| x.lt(0.5))),
        "gathers/random" => case!(folder, vector, |x: f64, at: i64| at.map(|at| x.get(at))),
        "gathers/bincount" => case!(folder, vector, |at: i64, x: f64| {
            build(vecmerger(vec![0.0; 50], MergeOp::Add), |bins| {
                at.zip(&x).fold(bins, |bins, pair| bins.merge(pair))
            })
        }),
        "text/contains" | "text/contains_long" => {
            case!(folder, scalar, |s: str| s.filter(|s| s.contains("ab")).len())
        }
        "dates/between" => case!(folder, scalar, |day: i64, x: f64| {
            day.zip(&x).filter(|(day, _)| day.ge(18262) & day.lt(18628)).map(|(_, x)| x).sum()
        }),
        "groups/sum_few" | "groups/sum_many" | "groups/sum_skewed" => {
            case!(folder, dict, |k: i64, x: f64| k.zip(&x).aggregate(MergeOp::Add))
        }
        "joins/inner" | "joins/inner_skewed" => {
            case!(folder, scalar, |k: i64, x: f64, id: i64, y: f64| {
                let rates = id.zip(&y).aggregate(MergeOp::Add);
                let matched = k.zip(&x).filter(|(k, _)| rates.contains_key(k));
                matched.map(|(k, x)| x * rates.get(k)).sum()
            })
        }
        "sorts/floats" => case!(folder, vector, |x: f64| x.sort()),
        "loops/digits" => case!(folder, scalar, |x: i64| {
            let digit_sums = x.map(|x| {
                let last = Lazy::new((x, 0i64)).iterate(|(rest, total)| {
                    ((rest / Lazy::constant(10), total + rest % Lazy::constant(10)), rest.ge(10))
                });
                last.split().1
            });
            digit_sums.sum()
        }),
        _ => return Err(format!("there is no case {name}").into()),
    })
}
