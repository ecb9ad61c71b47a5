//! The values that a stage keeps. A vector of known length is written into place, piece by piece.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use weld_data::Type;
use weld_runtime::Budget;

use super::run::{Stop, of_type, value_of};
use super::stage::{Lane, Pipeline};
use super::vectors::{Axis, Partials};
use crate::lazy::evaluate::Value;
use crate::{Error, Evaluated, Object};

pub struct Results<'a> {
    lanes: &'a [Lane],
    rows: usize,
    edges: &'a [usize],
    budget: Arc<Budget>,
    sinks: Vec<Sink>,
}

enum Sink {
    /// It is made for the first piece that comes, which tells the width of a row.
    InPlace(OnceLock<Result<Value, Error>>),
    /// The vector of a reduction's numbers, with one for each piece.
    Numbers(OnceLock<Result<Value, Error>>),
    /// Each with its first row, and whether it has none.
    Pieces(Mutex<Vec<(usize, bool, Value)>>),
}

impl<'a> Results<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        rows: usize,
        edges: &'a [usize],
        budget: &Arc<Budget>,
    ) -> Results<'a> {
        let sink = |lane: &Lane| {
            let is_flat = lane.piece_type.element().is_some_and(|element| element.is_flat());
            let is_number = lane.piece_type.as_scalar().is_some()
                && lane.ty.as_deref().is_some_and(|ty| (ty as &dyn Any).is::<Partials>());
            // After an unknown length, some pieces may not come.
            let all_come = || pipeline.steps[lane.last_step].is_even;
            match lane.is_even && is_flat && edges.len() > 2 && axis_of(lane).is_some() {
                true => Sink::InPlace(OnceLock::new()),
                false if is_number && all_come() => Sink::Numbers(OnceLock::new()),
                false => Sink::Pieces(Mutex::default()),
            }
        };
        let (lanes, budget) = (&pipeline.lanes, budget.clone());
        Results { lanes, rows, edges, budget, sinks: lanes.iter().map(sink).collect() }
    }

    /// No other piece has these rows.
    pub fn keep(
        &self,
        lane: usize,
        rows: &Range<usize>,
        piece: Value,
        is_empty: bool,
    ) -> Result<(), Stop> {
        let whole = match &self.sinks[lane] {
            Sink::InPlace(whole) => whole,
            Sink::Numbers(all) => return Ok(self.keep_number(all, rows, &piece)?),
            Sink::Pieces(all) => {
                all.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push((rows.start, is_empty, piece));
                return Ok(());
            }
        };
        let from = piece.as_vector().expect("its type was checked");
        let (width, outer) =
            (from.len / rows.len(), axis_of(&self.lanes[lane]).map_or(1, |it| it.outer));
        let len = width.saturating_mul(self.rows);
        // SAFETY: it is given out only if all pieces have filled it, and its elements point nowhere.
        let new =
            || unsafe { Evaluated::new_vector(&self.budget, piece.ty(), len, &[]) }.map(|it| it.0);
        let to = whole.get_or_init(new).clone()?.as_vector().expect("it is one");
        if to.len != len || from.len != width * rows.len() {
            return Err(Stop::unfit());
        }
        // SAFETY: both have rows of this width, and these are the piece's own.
        unsafe {
            Axis { outer, inner: width / outer }.copy((from, 0..rows.len()), (to, rows.start))
        };
        Ok(())
    }

    fn keep_number(
        &self,
        all: &OnceLock<Result<Value, Error>>,
        rows: &Range<usize>,
        number: &Value,
    ) -> Result<(), Error> {
        let (ty, starts) = (number.ty(), &self.edges[..self.edges.len() - 1]);
        let at = starts.binary_search(&rows.start).expect("a piece starts at an edge");
        // SAFETY: it is given out only if all pieces have filled it. Each writes its own element, and
        // their types were checked.
        unsafe {
            let new = || Evaluated::new_vector(&self.budget, Type::vec(ty), starts.len(), &[]);
            let all = all.get_or_init(|| new().map(|it| it.0)).as_ref().map_err(Error::clone)?;
            let to = all.as_vector().expect("it is one").data.add(at * ty.size());
            number.as_ptr().copy_to_nonoverlapping(to, ty.size());
        }
        Ok(())
    }

    /// The value of each lane that is kept.
    pub fn merge(self) -> Result<Vec<Option<Value>>, Stop> {
        let merged = |(lane, sink): (&Lane, Sink)| match sink {
            _ if !lane.is_kept => Ok(None),
            Sink::InPlace(whole) | Sink::Numbers(whole) => {
                Ok(Some(whole.into_inner().expect("each piece was kept")?))
            }
            Sink::Pieces(all) => {
                let mut all = all.into_inner().unwrap_or_else(PoisonError::into_inner);
                all.sort_unstable_by_key(|it| (it.1, it.0));
                all.truncate(all.partition_point(|it| !it.1).max(1));
                // If no piece has reached the step, only the whole can show what it gives for no rows.
                let pieces = Some(all).filter(|all| !all.is_empty()).ok_or_else(Stop::unfit)?;
                Ok(Some(merge(lane, pieces.into_iter().map(|it| it.2).collect(), &self.budget)?))
            }
        };
        self.lanes.iter().zip(self.sinks).map(merged).collect()
    }
}

fn axis_of(lane: &Lane) -> Option<Axis> {
    lane.ty.as_deref().map_or(Some(Axis::ARRAY), Axis::of)
}

fn merge(lane: &Lane, mut pieces: Vec<Value>, budget: &Arc<Budget>) -> Result<Value, Error> {
    let objects = |pieces: Vec<Value>| pieces.into_iter().map(Object::from).collect();
    let along =
        |axis: Axis, pieces| value_of(of_type(&axis, axis.merge_in(budget, objects(pieces)))?);
    match (axis_of(lane), lane.ty.as_deref()) {
        (Some(_), _) if pieces.len() == 1 => Ok(pieces.remove(0)),
        (_, None) if lane.piece_type.element().is_none() => {
            let field =
                |at| along(Axis::ARRAY, pieces.iter().map(|piece| piece.field(at)).collect());
            let fields =
                (0..lane.piece_type.fields().len()).map(field).collect::<Result<Vec<_>, _>>()?;
            Ok(Evaluated::structure(&fields))
        }
        (Some(axis), _) => along(axis, pieces),
        (None, ty) => {
            let ty = ty.expect("a fragment's pieces are vectors");
            value_of(of_type(ty, ty.merge(objects(pieces)))?)
        }
    }
}
