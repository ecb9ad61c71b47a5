//! The Weld text of one loop: a scan, the filters and probes on it, and the merges that it is for.
//!
//! Each step opens a scope that lasts to the end, so a value is computed where it is first needed.

use std::fmt::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use weld::Object;

use super::expr::Kind;
use super::rows::Kind as RowsKind;
use super::scan::Scan;
use super::shared::apply;
use super::{BLOCK_ROWS, Expr, Id, Planner, Rows, Shared, formula};
use crate::Result;

/// Rows that a second plan needs are stored if finding them costs this much for each that is scanned.
const LEAST_STORED_COST: f32 = 4.0;

/// A condition of this cost is tested on its own, after the cheap ones have been together.
pub const COSTLY: f32 = 16.0;
/// Rows are sieved for their builders if at most this part of them is expected to be left.
const SPARSE: f32 = 0.2;
/// Each is a loop to compile.
const MOST_SIEVES: usize = 4;
const LEAST_SIEVED_ROWS: f32 = 50e3;

/// Whether a loop must meet its rows in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    Kept,
    Any,
}

/// Builders, what each row merges into each, and whether it does so element by element. Its value is their result, or a struct of those.
#[derive(Clone, Hash)]
pub struct Sink(Vec<(Expr, Expr, bool)>);

impl Sink {
    /// `builder` is a formula that reads no position.
    pub fn new(builder: Expr, merged: Expr) -> Sink {
        Sink(vec![(builder, merged, false)])
    }

    pub fn appending(value: Expr) -> Sink {
        Sink::new(formula!("appender"), value)
    }

    /// One vector of the elements of each row's.
    pub fn spreading(vector: Expr) -> Sink {
        Sink(vec![(formula!("appender"), vector, true)])
    }

    /// A struct of the results, even of one.
    pub fn several(sinks: impl IntoIterator<Item = Sink>) -> Several {
        Several(Sink(sinks.into_iter().flat_map(|sink| sink.0).collect()))
    }

    pub fn over(self, rows: &Rows, order: Order) -> Shared {
        self.shared(rows, order, Reuse::Stores, ".$0")
    }

    /// For the vector that stands for the rows themselves.
    pub(super) fn storing(self, rows: &Rows) -> Shared {
        self.shared(rows, Order::Kept, Reuse::Never, ".$0")
    }

    /// For a part of a join, whose table is remembered.
    pub(super) fn building(self, rows: &Rows, order: Order) -> Shared {
        self.shared(rows, order, Reuse::Existing, ".$0")
    }

    fn shared(self, rows: &Rows, order: Order, reuse: Reuse, part: &'static str) -> Shared {
        let parts = self.0.iter().flat_map(|(builder, merged, _)| [builder.depth, merged.depth]);
        let (depth, rows) = (parts.fold(rows.depth, u32::max), rows.clone());
        Shared::new(Id::of((&self, &rows, order, reuse, part)), depth, move |planner| {
            let mut pipeline = Pipeline::new(planner, order, reuse);
            pipeline.fill(&rows, &self, part)
        })
    }
}

pub struct Several(Sink);

impl Several {
    pub fn over(self, rows: &Rows, order: Order) -> Shared {
        self.0.shared(rows, order, Reuse::Stores, "")
    }
}

/// Whether a loop goes over the stored addresses of its rows, in place of finding them again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reuse {
    /// Not of the rows that it is for, since it is what stores them.
    Never,
    Existing,
    /// Also if an earlier plan has found them, at some cost.
    Stores,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    Param(usize),
    Value(usize),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Param(number) => write!(f, "p{number}"),
            Name::Value(number) => write!(f, "v{number}"),
        }
    }
}

pub type Address = SmallVec<[Name; 4]>;

pub struct Pipeline<'p, 'c> {
    pub planner: &'p Planner<'c>,
    pub order: Order,
    reuse: Reuse,
    params: Vec<Object<'static>>,
    /// By a formula and the part of an address that it reads.
    names: FxHashMap<(Id, Address), Name>,
    values: usize,
    wanted_ranks: FxHashSet<Id>,
    /// The statements before the loops, and those of the loop that is being written.
    before: String,
    text: String,
    closers: Vec<&'static str>,
    scan: Option<Scan>,
    /// The part of its rows that is expected to get as far as it is written.
    pub share: f32,
    sieves_left: usize,
}

impl<'p, 'c> Pipeline<'p, 'c> {
    fn new(planner: &'p Planner<'c>, order: Order, reuse: Reuse) -> Self {
        let (params, names, values, wanted_ranks, closers, scan) = Default::default();
        let (before, text, share, sieves_left) = (String::new(), String::new(), 1.0, 0);
        Pipeline {
            planner,
            order,
            reuse,
            params,
            names,
            values,
            wanted_ranks,
            before,
            text,
            closers,
            scan,
            share,
            sieves_left,
        }
    }

    fn fill(&mut self, rows: &Rows, sink: &Sink, part: &str) -> Result<Object<'static>> {
        let builders = sink.0.iter().map(|(builder, ..)| self.written(builder, &[]));
        let builders = builders.collect::<Result<Vec<_>>>()?.join(", ");
        sink.0.iter().for_each(|(_, merged, _)| self.want_ranks_of(merged));
        let mut address = self.rows(rows, Vec::new())?;
        if self.share <= SPARSE && sink.0.iter().any(|(_, merged, _)| merged.cost > 0.0) {
            address = self.sieve(address);
        }
        let merged = sink.0.iter().map(|it| Ok((self.value(&it.1, &address)?, it.2)));
        let merged = merged.collect::<Result<Vec<_>>>()?;
        let (body, scan) =
            (self.end_loop(merged.into_iter()), self.scan.as_ref().expect("it has a loop"));
        let params: Vec<_> = (0..self.params.len()).map(|at| Name::Param(at).to_string()).collect();
        let loops = scan.around(&format!("{{{builders}}}"), &body);
        let code = format!("|{}|{}\nresult({loops}){part}", params.join(", "), self.before);
        apply(&code, &self.params)
    }

    /// Its body, which merges a value into each of its builders.
    fn end_loop(&mut self, merged: impl Iterator<Item = (Name, bool)>) -> String {
        let merge = |(at, (value, is_spread))| match is_spread {
            true => format!("for({value}, b.${at}, |b, i, x| merge(b, x))"),
            false => format!("merge(b.${at}, {value})"),
        };
        let merges: Vec<_> = merged.enumerate().map(merge).collect();
        let closers: String = self.closers.drain(..).rev().collect();
        format!("{}\n  {{{}}}{closers}", std::mem::take(&mut self.text), merges.join(", "))
    }

    /// Goes on in a new loop over the rows that have got here, if some have not.
    pub fn sieve(&mut self, address: Address) -> Address {
        if self.share == 1.0 || self.sieves_left == 0 {
            return address;
        }
        let (body, kept, block) =
            (self.end_loop(address.iter().map(|&it| (it, false))), self.fresh(), self.fresh());
        // Unlike a loop over them, `peek` keeps Weld from fusing the two again.
        let read = (0..address.len()).map(|at| self.bind(format_args!("peek({kept}.${at}, row)")));
        let (new, scan): (Address, _) = (read.collect(), self.scan.as_mut().expect("it has begun"));
        scan.block.get_or_insert(block);
        scan.add_sieve(kept, address.len(), &body);
        scan.position =
            new[address.iter().position(|&it| it == scan.position).expect("it is scanned")];
        self.names.retain(|_, name| matches!(name, Name::Param(_)));
        (self.share, self.sieves_left) = (1.0, self.sieves_left - 1);
        new
    }

    pub fn want_ranks_of(&mut self, value: &Expr) {
        self.wanted_ranks.extend(value.ranks.iter().copied());
    }

    /// Opens the scopes in which each of the rows that meet all `conditions` comes once.
    pub fn rows(&mut self, rows: &Rows, mut conditions: Vec<Expr>) -> Result<Address> {
        conditions.iter().for_each(|condition| self.want_ranks_of(condition));
        let address = match &rows.kind {
            RowsKind::Elements(vector) => smallvec![self.scan_elements(vector)?],
            _ if rows.is_plain() => {
                let count = self.value(&rows.count(), &[])?;
                let scan = self.begin_scan(format!("rangeiter(0L, {count}, 1L)"));
                (scan.count, scan.known_count) = (Some(count), rows.known_count());
                let index = scan.index;
                self.sieves_left = if rows.estimate < LEAST_SIEVED_ROWS { 0 } else { MOST_SIEVES };
                smallvec![index]
            }
            _ if self.is_stored(rows) => {
                let (index, address) = self.scan_addresses(&rows.addresses(), rows.width)?;
                self.names.insert((rows.rank().id, address.clone()), index);
                address
            }
            RowsKind::Filter(input, condition) => {
                conditions.splice(..0, condition.conjuncts());
                return self.rows(input, conditions);
            }
            RowsKind::Join(join) => return self.join(rows, join, conditions),
            RowsKind::Scan(_) | RowsKind::Counted(_) => unreachable!("they are plain"),
        };
        self.test(conditions, address)
    }

    fn is_stored(&mut self, rows: &Rows) -> bool {
        if self.reuse == Reuse::Never {
            self.reuse = Reuse::Existing;
            return false;
        }
        let number = self.planner.number;
        let first_plan = rows.first_plan.compare_exchange(0, number, Relaxed, Relaxed);
        let is_repeated = self.reuse == Reuse::Stores && first_plan.is_err_and(|it| it != number);
        self.wanted_ranks.contains(&rows.id)
            || (is_repeated && cost_of_finding(rows) >= LEAST_STORED_COST)
            || self.planner.existing(&rows.addresses()).is_some()
    }

    fn begin_scan(&mut self, source: String) -> &mut Scan {
        self.before = std::mem::take(&mut self.text);
        let index = self.fresh();
        self.scan.insert(Scan::new(index, source))
    }

    fn scan_elements(&mut self, vector: &Shared) -> Result<Name> {
        let source = self.value(&Expr::shared(vector), &[])?.to_string();
        let scan = self.begin_scan(source);
        scan.vector = Some(vector.id);
        Ok(scan.index)
    }

    /// Loops over a vector of addresses. It gives the index too.
    pub fn scan_addresses(&mut self, vector: &Shared, width: usize) -> Result<(Name, Address)> {
        let index = self.scan_elements(vector)?;
        Ok((index, (0..width).map(|at| self.bind(format_args!("e.$0.${at}"))).collect()))
    }

    /// Goes on only with the rows that meet all conditions, and tests the cheapest first.
    pub fn test(&mut self, mut conditions: Vec<Expr>, mut address: Address) -> Result<Address> {
        conditions.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let (cheap, costly) =
            conditions.split_at(conditions.partition_point(|it| it.cost < COSTLY));
        for together in [cheap].into_iter().filter(|it| !it.is_empty()).chain(costly.chunks(1)) {
            if together[0].cost >= COSTLY || self.share <= SPARSE {
                address = self.sieve(address);
            }
            let holds =
                self.value(&Expr::all(together.to_vec()).expect("there is one"), &address)?;
            self.only_if(holds);
            self.share *= together.iter().map(Expr::kept_share).product::<f32>();
        }
        Ok(address)
    }

    pub fn only_if(&mut self, condition: impl fmt::Display) {
        _ = write!(self.text, "\n  if({condition},");
        self.closers.push(", b)");
    }

    /// Goes on for each element of a source, and gives that.
    pub fn for_each(&mut self, source: impl fmt::Display) -> Name {
        let element = self.fresh();
        _ = write!(self.text, "\n  for({source}, b, |b, i, {element}|");
        self.closers.push(")");
        // A block may now have any number of rows.
        self.sieves_left = 0;
        element
    }

    fn fresh(&mut self) -> Name {
        self.values += 1;
        Name::Value(self.values)
    }

    pub fn bind(&mut self, value: impl fmt::Display) -> Name {
        let name = self.fresh();
        _ = write!(self.text, "\n  let {name} = ({value});");
        name
    }

    pub fn param(&mut self, object: Object<'static>) -> Name {
        self.params.push(object);
        Name::Param(self.params.len() - 1)
    }

    pub fn value(&mut self, value: &Expr, address: &[Name]) -> Result<Name> {
        let key = (value.id, value.used_of(address).copied().collect());
        if let Some(&name) = self.names.get(&key) {
            return Ok(name);
        }
        let name = match &value.kind {
            &Kind::Position(at) => address[at],
            // Equal numbers are one object, which tells Weld that two loops have one count.
            &Kind::Literal(literal) => self.param(self.planner.object(&Shared::literal(literal))?),
            Kind::Shared(shared) => self.param(self.planner.object(shared)?),
            Kind::Rank(rows) => {
                let ranks = Expr::shared(&rows.ranks());
                self.value(&formula!("optlookup($a, $b).$1", ranks, rows.address()), address)?
            }
            Kind::At(inner, moved) => {
                let position = |(at, position)| match inner.positions >> at & 1 {
                    1 => self.value(position, address),
                    _ => Ok(Name::Value(0)),
                };
                let moved = moved.iter().enumerate().map(position).collect::<Result<Address>>()?;
                self.value(inner, &moved)?
            }
            Kind::Block(position) => {
                let (position, block) = (self.value(position, address)?, self.fresh());
                match self
                    .scan
                    .as_mut()
                    .filter(|scan| scan.position == position && scan.count.is_some())
                {
                    Some(scan) => *scan.block.get_or_insert(block),
                    None => self.bind(format_args!("shr({position}, {}L)", BLOCK_ROWS.ilog2())),
                }
            }
            Kind::Text(inner, _) | Kind::Likely(inner) => self.value(inner, address)?,
            Kind::Recased(text, case) => self.value(&case.of_text(text), address)?,
            Kind::Planned(choice, [first, second]) => {
                let is_first =
                    self.planner.evaluated(choice)?.value().expect("it has one").get()?;
                self.value(if is_first { first } else { second }, address)?
            }
            Kind::Formula(text, args) if text == "$a" => self.value(&args[0], address)?,
            _ => {
                let text = self.written(value, address)?;
                self.bind(text)
            }
        };
        self.names.insert(key, name);
        Ok(name)
    }

    /// The text of one operation on values that have names.
    fn written(&mut self, value: &Expr, address: &[Name]) -> Result<String> {
        let mut names = |args: &[Expr]| {
            let name = |arg| self.value(arg, address).map(|name| name.to_string());
            args.iter().map(name).collect::<Result<Vec<_>>>()
        };
        Ok(match &value.kind {
            Kind::Struct(fields) => format!("{{{}}}", names(fields)?.join(", ")),
            Kind::All(parts) => names(parts)?.join(" & "),
            Kind::Any(parts) => names(parts)?.join(" | "),
            Kind::Formula(text, args) => {
                let (names, mut pieces) = (names(args)?, text.split('$'));
                let mut text = pieces.next().unwrap_or_default().to_owned();
                for piece in pieces {
                    _ = match piece.as_bytes()[0] {
                        letter @ b'a'..=b'z' => {
                            write!(text, "{}{}", names[usize::from(letter - b'a')], &piece[1..])
                        }
                        _ => write!(text, "${piece}"),
                    };
                }
                text
            }
            Kind::Read(vector, at) => self.read(vector, at, address)?,
            _ => self.value(value, address)?.to_string(),
        })
    }

    fn read(&mut self, vector: &Shared, at: &Expr, address: &[Name]) -> Result<String> {
        let (name, at) = (self.value(&Expr::shared(vector), &[])?, self.value(at, address)?);
        Ok(match self.scan.as_mut().filter(|scan| scan.index == at) {
            Some(scan) if scan.vector == Some(vector.id) => "e.$0".into(),
            Some(scan) if vector.fusing_len.is_some_and(|len| Some(len) == scan.known_count) => {
                scan.sources.push(name.to_string());
                format!("e.${}", scan.sources.len() - 1)
            }
            // A vector that is read by the number of a row has an element for each.
            Some(_) => format!("lookup({name}, {at})"),
            None => format!("peek({name}, {at})"),
        })
    }
}

fn cost_of_finding(rows: &Rows) -> f32 {
    match &rows.kind {
        RowsKind::Filter(input, condition) => condition.cost + cost_of_finding(input),
        RowsKind::Join(_) => f32::INFINITY,
        _ => 0.0,
    }
}
