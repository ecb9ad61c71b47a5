//! Decodes some rows of the wanted columns of any tabular files, on all threads.

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use weld::Param;

use super::argument::{Argument, Pages};
use super::column::{Column, Part, Share};
use super::scalars::{Misfit, Notation};
use super::source::File;
use super::table::{Group, Piece};
use crate::{interrupt, progress};

const WRONG_COUNT: &str = "the file is damaged: it does not hold the number of rows that it states";
/// A few columns of so many rows stay in the caches from their decoding to the program's run.
const STREAMED_ROWS: usize = 128 << 10;

/// Rows that have not been decoded yet.
pub struct Batch<'a> {
    params: Vec<&'a Param>,
    jobs: Vec<Job<'a>>,
    pub rows: usize,
}

pub type Batches<'a> = Box<dyn Iterator<Item = Result<Batch<'a>>> + Send + 'a>;

struct Job<'a> {
    file: &'a File,
    /// Its first row in that.
    first_row: usize,
    piece: Piece<'a>,
    targets: Vec<Target>,
}

/// Where one of a piece's arrays goes.
#[derive(Clone)]
struct Target {
    array: usize,
    param: usize,
    notation: Notation,
}

impl<'a> Batch<'a> {
    /// The groups of a file. Each parameter takes the column with that index.
    pub fn all(
        file: &'a File,
        columns: Vec<usize>,
        params: Vec<&'a Param>,
        is_streamed: bool,
    ) -> Result<Batches<'a>> {
        let mut distinct = columns.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let (mut groups, notations) = file.guarded(|| {
            let notations = file.table.notations(&columns)?;
            let groups = match is_streamed {
                true => file.table.groups_in_turn(&distinct)?,
                false => Box::new(file.table.groups(&distinct)?.into_iter().map(Ok)),
            };
            Ok((groups, notations))
        })?;
        // The bar shows a share of the rows only if all are known.
        if let (_, Some(_)) = groups.size_hint() {
            let all: Vec<_> = groups.collect::<Result<_>>()?;
            all.iter().flatten().for_each(|piece| progress::expect(piece.rows));
            groups = Box::new(all.into_iter().map(Ok));
        }
        let mut first_row = 0usize;
        let mut batch = move |group: Group<'a>| {
            let rows = group.first().map_or(0, |piece| piece.rows);
            let job = |piece: Piece<'a>| {
                let target = |(param, column)| {
                    let array = distinct[piece.columns.clone()].binary_search(column).ok()?;
                    Some(Target { array, param, notation: notations[param] })
                };
                let targets = columns.iter().enumerate().filter_map(target).collect();
                Job { file, first_row, piece, targets }
            };
            let jobs = group.into_iter().map(job).collect();
            first_row = first_row.saturating_add(rows);
            Batch { params: params.clone(), jobs, rows }
        };
        let next = move || file.guarded(|| groups.next().transpose()).transpose();
        Ok(Box::new(std::iter::from_fn(next).map(move |group| group.map(&mut batch))))
    }

    /// One batch of all their rows.
    pub fn joined(batches: Vec<Batch<'a>>, params: Vec<&'a Param>) -> Batch<'a> {
        let rows = batches.iter().map(|it| it.rows).fold(0, usize::saturating_add);
        Batch { params, jobs: batches.into_iter().flat_map(|it| it.jobs).collect(), rows }
    }

    pub fn can_split(&self) -> bool {
        self.jobs.iter().all(|job| job.piece.has_steps() && job.piece.rows == self.rows)
    }

    /// Takes at most this many steps of rows, which must be read before the next are taken.
    pub fn split_off(&mut self, steps: usize) -> Batch<'_> {
        let rows = self.rows.min(steps.saturating_mul(STREAMED_ROWS));
        self.rows -= rows;
        let jobs = self.jobs.iter_mut().map(|Job { file, first_row, piece, targets }| Job {
            file,
            first_row: std::mem::replace(first_row, first_row.saturating_add(rows)),
            piece: piece.split_off(rows, STREAMED_ROWS),
            targets: targets.clone(),
        });
        Batch { params: self.params.clone(), jobs: jobs.collect(), rows }
    }

    /// One argument for each parameter.
    pub fn read(self) -> Result<Vec<Argument>> {
        let mut counts = vec![0usize; self.params.len()];
        for job in &self.jobs {
            for Target { param, .. } in &job.targets {
                counts[*param] = counts[*param].checked_add(job.piece.rows).context(WRONG_COUNT)?;
            }
        }
        let columns = self.params.iter().zip(counts).map(|(param, rows)| Column::new(param, rows));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let mut pages: Vec<Pages> = columns.iter().map(Column::allocate).collect::<Result<_>>()?;
        let mut unclaimed: Vec<Share> = columns.iter().zip(&mut pages).map(Share::whole).collect();
        let claim = |job: &Job| -> Vec<Share> {
            job.targets.iter().map(|it| unclaimed[it.param].split_off(job.piece.rows)).collect()
        };
        let mut shares: Vec<Vec<Share>> = self.jobs.iter().map(claim).collect();
        let owners: Vec<_> =
            self.jobs.iter().flat_map(|it| &it.targets).map(|it| it.param).collect();

        let work = self.jobs.into_par_iter().zip(&mut shares).with_max_len(1);
        let fill = |(job, shares): (Job, &mut Vec<_>)| job.file.guarded(|| job.fill(shares)).err();
        if let Some(error) = work.find_map_first(fill) {
            return Err(error);
        }

        let mut parts: Vec<Vec<Part>> = columns.iter().map(|_| Vec::new()).collect();
        for (param, share) in owners.into_iter().zip(shares.into_iter().flatten()) {
            parts[param].extend(share.parts);
        }
        let finish = |((column, pages), parts): ((&Column, _), _)| column.finish(pages, parts);
        Ok(columns.iter().zip(pages).zip(parts).map(finish).collect())
    }
}

impl Job<'_> {
    fn fill(self, shares: &mut [Share]) -> Result<()> {
        let Job { file, first_row, piece, targets } = self;
        let rows = piece.rows;
        piece.decode(&mut |arrays| {
            interrupt::check()?;
            for (share, &Target { array, notation, .. }) in shares.iter_mut().zip(&targets) {
                ensure!(arrays[array].len() <= share.rows.len(), WRONG_COUNT);
                let Param { name, ty } = share.column.param;
                let next_row = first_row + rows - share.rows.len();
                share.take(&arrays[array], notation).map_err(|misfit| match misfit {
                    Misfit::Cell { row, cause } => {
                        anyhow!("column `{name}`, {}: {cause}", file.table.place(next_row + row))
                    }
                    Misfit::Type(cause) => anyhow!("column `{name}` cannot bind to {ty}: {cause}"),
                })?;
            }
            Ok(())
        })?;
        ensure!(shares.iter().all(|share| share.rows.is_empty()), WRONG_COUNT);
        progress::advance(rows);
        Ok(())
    }
}
