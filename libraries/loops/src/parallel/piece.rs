//! Makes of a loop the function that runs some of its rounds apart from all others.

use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses::Accesses;
use super::roles::{self, Claim, Role};
use super::scores::{self, Scores};
use super::states::Promotion;
use super::targets::{self, Target};
use super::{Obstacle, Surroundings, grouping, overflow, regular, updates};
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{Block, End, Renaming, Stmt, Val};
use crate::op::{Builder, Comparison, Op, Operator, Plain, Update};
use crate::passes::simplify;
use crate::{Type, Uses};

/// Neighbouring keys share a cache line, so this many in a row go to one piece.
const KEYS_IN_A_ROW: i64 = 8;

/// Some rounds of a loop. It returns the tuple of what its builders and private containers hold.
pub struct Piece {
    pub body: Block,
    /// The first round and the one after the last. For rounds that are dealt by key, also the number
    /// of this piece and of all.
    pub header: [Val; 4],
    /// What stands for each variable of the state as the piece begins.
    pub firsts: Vec<Val>,
    /// Those that must not be `None` by then.
    pub assumed: Vec<Val>,
    /// The promoted variables, with the number that each has in the loop's own state.
    pub promotion: Option<(Promotion, Vec<usize>)>,
    pub targets: Vec<Target>,
    pub has_exit: bool,
}

/// The one loop among a block's own statements that the piece is about. It comes last.
pub fn loop_in(block: &Block) -> Option<usize> {
    block.stmts.iter().rposition(|stmt| stmt.op == Op::For)
}

impl Piece {
    /// A copy of the loop over the header's rounds, which returns its state.
    pub fn copy(stmt: &Stmt, around: &Surroundings, writer: &mut Writer) -> Piece {
        let header = [(); 4].map(|()| writer.values.fresh(Type::INT));
        let firsts: Vec<_> = stmt.targets().iter().map(|&val| writer.values.like(val)).collect();
        let mut copy = writer.values.copy(stmt, &mut Renaming::default());
        copy.args = [&header[..2], &firsts].concat();
        let (has_exit, mut assumed) = (regular::without_exits(&mut copy), Vec::new());
        let mut body = writer.block(|writer| {
            assumed = regular::without_nones(&mut copy, writer);
            let results = copy.results.clone();
            writer.stmts.push(copy);
            End::Return(writer.tuple(&results))
        });
        around.inline_constants(&mut body, writer);
        simplify(&mut body, writer.values);
        Piece { body, header, firsts, assumed, promotion: None, targets: Vec::new(), has_exit }
    }

    /// Without `owns`, no container is written in place.
    pub fn of(
        stmt: &Stmt,
        around: &Surroundings,
        owns: bool,
        writer: &mut Writer,
    ) -> Result<Piece, Obstacle> {
        let mut piece = Piece::copy(stmt, around, writer);
        let at = loop_in(&piece.body).ok_or(Obstacle::Idle)?;
        regular::without_short_circuits(&mut piece.body.stmts[at], writer);
        regular::element_by_element(&mut piece.body.stmts[at], writer);
        simplify(&mut piece.body, writer.values);
        let key = piece.assign_roles(around, owns, writer)?;

        let at = loop_in(&piece.body).ok_or(Obstacle::Idle)?;
        let mut stmt = piece.body.stmts.remove(at);
        let returned = piece
            .body
            .stmts
            .iter()
            .find(|it| it.results == piece.body.end.args())
            .map_or(Vec::new(), |it| it.args.clone());
        let numbers = stmt.results.iter().map(|result| returned.iter().position(|it| it == result));
        let numbers = numbers.collect::<Option<_>>().ok_or(Obstacle::Idle)?;
        piece.body.stmts.truncate(at);
        let mut promotion =
            Promotion::of(&stmt, &Scores::default(), writer).or_else(|obstacle| {
                let scores = scores::factor_out(&piece.body.stmts, &mut stmt);
                Promotion::of(&stmt, &scores, writer).or(Err(obstacle))
            })?;
        let (before, is_seen) = (std::mem::take(&mut piece.body.stmts), piece.is_seen(writer));
        piece.body = writer.block(|writer| {
            writer.stmts = before;
            promotion.apply(&mut stmt, writer);
            writer.stmts.push(stmt);
            let mut partial = Vec::new();
            for promoted in &promotion.all {
                let [was_merged, value] = promoted.close(writer, &piece.header);
                if is_seen {
                    overflow::bound_partial(writer, promoted.builder, value);
                }
                partial.extend([was_merged, value]);
            }
            partial
                .extend(piece.targets.iter().filter(|it| !it.is_in_place()).map(|it| it.private));
            End::Return(writer.tuple(&partial))
        });
        piece.promotion = Some((promotion, numbers));
        if let Some((key, root)) = key {
            piece.deal_by(key, writer).ok_or(Obstacle::Shared(root))?;
        }
        simplify(&mut piece.body, writer.values);
        Ok(piece)
    }

    /// Gives the key by which rounds must be dealt, with a container that needs it.
    fn assign_roles(
        &mut self,
        around: &Surroundings,
        owns: bool,
        writer: &mut Writer,
    ) -> Result<Option<(Val, Val)>, Obstacle> {
        let plain = self.body.clone();
        let (mut owned, mut keyable) = (FxHashSet::default(), Vec::new());
        if let Ok(accesses) = Accesses::of(&plain, plain.loop_of()?, writer, &around.called) {
            for (root, touches) in accesses.by_root() {
                if owns && roles::claim(&touches, &accesses, writer).is_some() {
                    owned.extend(
                        touches.iter().filter_map(|touch| writer.ty(touch.stmt.args[0]).class()),
                    );
                } else if roles::common_key(&touches, &accesses).is_some()
                    || grouping::common_key(&touches, &accesses, writer).is_some()
                {
                    keyable.push(root);
                }
            }
        }
        updates::recognize(&mut self.body, writer, &|class| !owned.contains(&class));
        match self.redirect(around, owns, false, writer) {
            Err(Obstacle::Shared(root) | Obstacle::Rounding(root))
                if owns && keyable.contains(&root) =>
            {
                self.body = plain;
                self.redirect(around, owns, true, writer)
            }
            outcome => outcome,
        }
    }

    fn redirect(
        &mut self,
        around: &Surroundings,
        owns: bool,
        deals: bool,
        writer: &mut Writer,
    ) -> Result<Option<(Val, Val)>, Obstacle> {
        let before = self.body.clone();
        let (accesses, uses) =
            (Accesses::of(&before, before.loop_of()?, writer, &around.called)?, before.uses());
        let (mut claims, mut key, mut targets) = (Vec::new(), None, Vec::new());
        for (root, touches) in accesses.by_root() {
            let class = |touch: &super::accesses::Touch| writer.ty(touch.stmt.args[0]).class();
            let reached = writer.classes.reached_from(&writer.ty(root));
            let others = accesses
                .touches
                .iter()
                .filter(|it| it.root != root && class(it).is_some_and(|it| reached.contains(&it)));
            let mut others: Vec<_> = others.map(|touch| touch.root).collect();
            others.sort();
            others.dedup();
            let is_nested =
                touches.iter().any(|touch| touch.depth > 0) && writer.ty(root).array().is_none();
            let may_deal = |own: Val| deals && key.is_none_or(|(key, _)| key == own);
            let by_key = roles::common_key(&touches, &accesses).filter(|it| may_deal(it.0));
            let group =
                grouping::common_key(&touches, &accesses, writer).filter(|&it| may_deal(it));
            let (role, element) = if let Some((_, claim)) =
                roles::claim(&touches, &accesses, writer).filter(|_| owns)
            {
                claims.push(claim);
                (Role::Owned, Type::None)
            } else if let Some((own, claim)) = by_key {
                key = Some((own, root));
                claims.push(claim);
                (Role::OwnedByKey, Type::None)
            } else if let Some(own) = group {
                key = Some((own, root));
                (Role::Grouped(accesses.index), grouping::entry(root, writer))
            } else {
                roles::write_only(&touches, &accesses, &uses, writer)
                    .ok_or_else(|| roles::obstacle(&touches, writer))?
            };
            // Only single elements can be restored.
            let writes_whole =
                touches.iter().any(|touch| matches!(touch.stmt.op, Op::Fill | Op::Assign));
            let reads = accesses.touches.iter().any(|touch| touch.stmt.op == Op::Load);
            if writes_whole && self.must_undo(root, reads, writer) {
                return Err(Obstacle::Shared(root));
            }
            let has_rows = is_nested && !matches!(role, Role::Logged(_))
                || matches!(role, Role::Keyed(Update::Collect, _));
            let apart_from = (has_rows || !others.is_empty()).then_some(others);
            targets.push(Target {
                root,
                role,
                apart_from,
                private: root,
                shape: Vec::new(),
                element,
            });
        }

        let (openings, ()) =
            writer.aside(|writer| targets.iter_mut().for_each(|target| target.open(writer)));
        let is_seen = targets.iter().any(|target| is_given(target.root, writer));
        let mut paths: FxHashMap<_, _> = FxHashMap::default();
        for touch in &accesses.touches {
            let target = targets.iter().find(|it| it.root == touch.root && !it.is_in_place());
            let target = target.filter(|it| touch.stmt.op.writes() || it.role.is_dealt());
            paths.extend(target.map(|target| {
                ((touch.stmt.op.clone(), touch.stmt.args.clone()), (target, &touch.path))
            }));
        }
        let at = loop_in(&self.body).ok_or(Obstacle::Idle)?;
        writer.rewrite(
            &mut self.body.stmts[at].inside_mut().block,
            &mut |writer, stmt| match paths.get(&(stmt.op.clone(), stmt.args.clone())) {
                Some((target, path)) => {
                    if is_seen && matches!(stmt.op, Op::Accumulate(_)) {
                        let is_keyed = matches!(target.role, Role::Keyed(..));
                        let term = stmt.args[if is_keyed { 2 } else { stmt.args.len() - 1 }];
                        overflow::bound_term(writer, target, term);
                    }
                    target.redirect(writer, &stmt, path)
                }
                None => secure(stmt, &claims, writer),
            },
        );
        self.body.stmts.splice(at..at, openings);
        self.targets = targets;
        Ok(key)
    }

    /// Whether a store that was made too early could be seen. After a read of what the loop writes,
    /// the round need not even make it again.
    fn must_undo(&self, root: Val, reads: bool, writer: &Writer) -> bool {
        self.has_exit || reads || is_given(root, writer)
    }

    /// Whether the caller can see what it writes, even after an exception.
    pub fn is_seen(&self, writer: &Writer) -> bool {
        self.targets.iter().any(|target| is_given(target.root, writer))
    }

    /// Skips the rounds whose key is another piece's.
    fn deal_by(&mut self, key: Val, writer: &mut Writer) -> Option<()> {
        let is_ordered = |role: &Role| {
            matches!(
                role,
                Role::Appended
                    | Role::Logged(_)
                    | Role::Keyed(..)
                    | Role::Table(Update::Best(_), _)
            )
        };
        let only_folds = self
            .promotion
            .iter()
            .flat_map(|it| &it.0.all)
            .all(|it| matches!(it.builder, Builder::Fold(_)));
        let at = loop_in(&self.body).filter(|_| {
            only_folds && !self.has_exit && !self.targets.iter().any(|it| is_ordered(&it.role))
        })?;
        let region = self.body.stmts[at].inside_mut();
        let known = region.block.stmts.iter().position(|stmt| stmt.results.contains(&key))?;
        let rest = Block {
            stmts: region.block.stmts.split_off(known + 1),
            end: std::mem::take(&mut region.block.end),
        };
        if region.block.all().iter().any(|stmt| stmt.op.has_effect()) {
            return None;
        }
        let (stmts, is_own) = writer.aside(|writer| {
            let line = if writer.ty(key) == Type::INT {
                let width = writer.int(KEYS_IN_A_ROW);
                writer.binary(Operator::FloorDiv, key, width)
            } else {
                writer.emit(Op::Hash, &[key], Type::INT)
            };
            let owner = writer.binary(Operator::Mod, line, self.header[3]);
            writer.compare(Comparison::Eq, owner, self.header[2])
        });
        region.block.stmts.extend(stmts);
        region.block.end =
            End::Branch(is_own, [rest, Block::ending(End::Jump(region.label, Vec::new()))].into());
        Some(())
    }

    /// The body as machine code runs it: with its updates written out, and ready to undo its stores.
    pub fn for_machine(&self, writer: &mut Writer) -> Block {
        let (mut body, definitions) = (self.body.clone(), self.body.definitions());
        let root_of = |mut val: Val| {
            while let Some((Op::Load | Op::Row(_), args)) = definitions.op(val) {
                val = args[0];
            }
            self.targets
                .iter()
                .find(|target| target.is_in_place() && target.root == val)
                .map(|target| target.root)
        };
        let all = self.body.all();
        let is_written = |val: Val| {
            let class = writer.ty(val).class();
            all.iter().any(|it| {
                it.op == Op::Store
                    && root_of(it.args[0]).is_some()
                    && writer.ty(it.args[0]).class() == class
            })
        };
        let reads = all.iter().any(|it| it.op == Op::Load && is_written(it.args[0]))
            || self.targets.iter().any(|it| it.role.is_dealt());
        let stores = all
            .iter()
            .filter(|it| it.op == Op::Store)
            .filter_map(|it| Some((it.args[0], root_of(it.args[0])?)));
        let shared: FxHashMap<_, _> =
            stores.map(|(own, root)| (own, self.must_undo(root, reads, writer))).collect();
        writer.rewrite(&mut body, &mut |writer, stmt| {
            let must_undo = stmt.args.first().and_then(|it| shared.get(it));
            match (&stmt.op, must_undo, stmt.args.split_last()) {
                (&Op::Accumulate(update), ..) => {
                    let operands = stmt.args.first_chunk().expect("it has a key and a term");
                    return targets::expand(writer, update, operands);
                }
                (Op::Store, Some(&must_undo), Some((&value, place))) => {
                    if must_undo {
                        writer.effect(Op::Remember, place);
                    }
                    if writer.ty(value).has_pointers() {
                        writer.effect(Op::Keep, &[value]);
                    }
                }
                _ => {}
            }
            writer.stmts.push(stmt);
        });
        body
    }
}

fn is_given(root: Val, writer: &Writer) -> bool {
    let reached = writer.classes.reached_from(&writer.ty(root));
    reached.iter().any(|&class| writer.classes.is(class, Uses::GIVEN))
}

/// Adds a statement, with the checks that make a claimed index its round's own.
fn secure(mut stmt: Stmt, claims: &[Claim], writer: &mut Writer) {
    let position = stmt.results.first().copied().unwrap_or(Val(u32::MAX));
    let claims: Vec<_> =
        claims.iter().filter(|claim| claim.positions.contains(&position)).collect();
    if let (Op::Position { wraps }, [_, ..]) = (&mut stmt.op, &claims[..]) {
        *wraps = false;
    }
    writer.stmts.push(stmt);
    for &factor in claims.iter().flat_map(|claim| &claim.factors) {
        let zero = writer.int(0);
        let moves = writer.compare(Comparison::Ne, factor, zero);
        writer.check(moves, &IRREGULAR);
    }
    for [start, width] in claims.iter().filter_map(|claim| claim.block) {
        let offset = writer.plain(Plain::Sub, position, start);
        let zero = writer.int(0);
        let width = writer.plain(Plain::Max, width, zero);
        writer.position(offset, width, false);
    }
}

impl Block {
    fn loop_of(&self) -> Result<&Stmt, Obstacle> {
        loop_in(self).map(|at| &self.stmts[at]).ok_or(Obstacle::Idle)
    }
}
