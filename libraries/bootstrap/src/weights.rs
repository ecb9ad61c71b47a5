//! The weights of a resample.

use fastrand::Rng;

/// The Poisson counts aim this many standard deviations below the total, so one draw in 160 overshoots.
const MARGIN: f64 = 2.5;
/// Counts that are less likely than this, beside the likeliest, are below what 64 bits can draw.
const NEGLIGIBLE: f64 = 1e-21;

/// Draws how often each of some equally likely cells comes up in some trials.
///
/// Independent Poisson counts are multinomial, given their total. So it draws those with a mean a little
/// too low, again if their total is too high, and makes the trials that are left one by one.
pub struct Multinomial {
    trials: usize,
    cells: usize,
    poisson: AliasTable,
}

impl Multinomial {
    /// There is at least one cell.
    pub fn new(trials: usize, cells: usize) -> Multinomial {
        let aim = (trials as f64 - MARGIN * (trials as f64).sqrt()).max(0.0);
        Multinomial { trials, cells, poisson: AliasTable::poisson(aim / cells as f64) }
    }

    /// A count for each cell. They add up to the trials.
    pub fn draw(&self, rng: &mut Rng) -> Vec<i64> {
        // A copy stays in a register.
        let mut own = rng.clone();
        loop {
            let mut counts: Vec<_> =
                (0..self.cells).map(|_| self.poisson.draw(own.u64(..))).collect();
            let total = counts.iter().sum::<i64>() as usize;
            if total <= self.trials {
                (total..self.trials).for_each(|_| counts[own.usize(..self.cells)] += 1);
                *rng = own;
                return counts;
            }
        }
    }
}

/// Walker's method: a slot is chosen evenly, and gives one of its two values.
struct AliasTable {
    /// A power of two of them.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    /// The chance of the first value, in units of 2^-64.
    chance: u64,
    values: [i64; 2],
}

impl AliasTable {
    fn poisson(mean: f64) -> AliasTable {
        let mode = mean as i64;
        let side = |step: i64| {
            let next = move |&(count, odds): &(i64, f64)| {
                let ratio = if step > 0 { mean / (count + 1) as f64 } else { count as f64 / mean };
                Some((count + step, odds * ratio)).filter(|it| it.1 > NEGLIGIBLE)
            };
            std::iter::successors(Some((mode, 1.0)), next)
        };
        AliasTable::new(side(1).chain(side(-1).skip(1)).collect())
    }

    /// Each value comes with a multiple of its chance.
    fn new(mut odds: Vec<(i64, f64)>) -> AliasTable {
        odds.resize(odds.len().next_power_of_two(), (odds[0].0, 0.0));
        let scale = odds.len() as f64 / odds.iter().map(|it| it.1).sum::<f64>();
        let (mut light, mut heavy): (Vec<_>, Vec<_>) =
            odds.iter().map(|&(value, own)| (value, own * scale)).partition(|it| it.1 < 1.0);
        let mut slots = Vec::with_capacity(odds.len());
        while let Some(donor) = heavy.last_mut()
            && let Some((value, share)) = light.pop()
        {
            slots.push(Slot { chance: (share * 2f64.powi(64)) as u64, values: [value, donor.0] });
            donor.1 -= 1.0 - share;
            if donor.1 < 1.0 {
                light.extend(heavy.pop());
            }
        }
        // Those that are left fill a slot, but for rounding.
        slots.extend(light.iter().chain(&heavy).map(|it| Slot { chance: 0, values: [it.0; 2] }));
        AliasTable { slots }
    }

    /// The lowest bits choose the slot, and the others its value.
    fn draw(&self, bits: u64) -> i64 {
        let slot = &self.slots[bits as usize & (self.slots.len() - 1)];
        slot.values[usize::from(bits >= slot.chance)]
    }
}

/// Weights that add up to `total`, and are as even as whole numbers can be. Over all `turns` each row
/// gets the same, to within one in `turns`.
pub fn even(total: usize, rows: usize, turn: usize, turns: usize) -> Vec<i64> {
    let (whole, rest, mut owed) = ((total / rows) as i64, total % rows, rows * turn / turns);
    let weight = |_| {
        let is_due = owed + rest >= rows;
        owed = owed + rest - usize::from(is_due) * rows;
        whole + i64::from(is_due)
    };
    (0..rows).map(weight).collect()
}
