//! The kernel IR as text.

use std::fmt::{self, Display, Formatter};

use super::{Block, Expr, Function, Inst, Plan, Prim, Reg, Ty, Var};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for function in &self.functions {
            writeln!(f, "{}(r0 task, r1 env, r2 data, r3 low, r4 high)", function.name)?;
            Printer { plan: self, function }.block(f, &function.body, 1)?;
            writeln!(f)?;
        }
        Ok(())
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    function: &'a Function,
}

impl Printer<'_> {
    fn block(&self, f: &mut Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth.min(40));
        for inst in block {
            f.write_str(&indent)?;
            match inst {
                Inst::Let(reg, expr) => {
                    let ty = self.function.regs[reg.0];
                    writeln!(f, "{reg}: {ty} = {}", self.expr(expr, ty))?;
                }
                Inst::Set(var, value) => writeln!(f, "{var} := {value}")?,
                Inst::Store { address, value, mask } => {
                    writeln!(f, "store {address}, {value}{}", under(*mask))?;
                }
                Inst::StoreIn { class, address, value } => {
                    writeln!(f, "store {address}, {value} in class {class}")?;
                }
                Inst::Compress { address, value, mask } => {
                    writeln!(f, "compress {address}, {value}{}", under(Some(*mask)))?;
                }
                Inst::Stream { address, value } => writeln!(f, "stream {address}, {value}")?,
                Inst::Prefetch(address) => writeln!(f, "prefetch {address}")?,
                Inst::If { condition, then, otherwise, rarely } => {
                    writeln!(f, "if {}{condition}", if *rarely { "rarely " } else { "" })?;
                    self.block(f, then, depth + 1)?;
                    if !otherwise.is_empty() {
                        writeln!(f, "{indent}else")?;
                        self.block(f, otherwise, depth + 1)?;
                    }
                }
                Inst::Loop(body) => {
                    writeln!(f, "loop")?;
                    self.block(f, body, depth + 1)?;
                }
                Inst::Break => writeln!(f, "break")?,
                Inst::BreakOut(more) => writeln!(f, "break and {more} more")?,
                Inst::Return(status) => writeln!(f, "return {status}")?,
            }
        }
        Ok(())
    }

    fn expr(&self, expr: &Expr, ty: Ty) -> String {
        let list = |regs: &[Reg]| regs.iter().map(Reg::to_string).collect::<Vec<_>>().join(", ");
        match expr {
            Expr::Const(bits) => match ty.prim {
                Prim::F32 => format!("{:?}", f32::from_bits(*bits as u32)),
                Prim::F64 => format!("{:?}", f64::from_bits(*bits)),
                _ => (*bits as i64).to_string(),
            },
            Expr::LaneNumbers => "lane_numbers".into(),
            Expr::Get(var) => var.to_string(),
            Expr::Slot(slot) => format!("slot {slot} of {} bytes", self.function.slots[*slot]),
            Expr::Function(number) => self.plan.functions[*number].name.clone(),
            Expr::Binary(op, left, right) => format!("{} {left}, {right}", word(op)),
            Expr::Exact(op, left, right) => format!("exact {} {left}, {right}", word(op)),
            Expr::Overflows(op, left, right) => format!("overflows {} {left}, {right}", word(op)),
            Expr::Compare(test, left, right) => format!("{} {left}, {right}", word(test)),
            Expr::MulAdd(a, b, c) => format!("mul_add {a}, {b}, {c}"),
            Expr::Unary(op, value) => format!("{} {value}", word(op)),
            Expr::Convert(how, value) => format!("convert {} {value}", word(how)),
            Expr::Select(condition, yes, no) => format!("select {condition}, {yes}, {no}"),
            Expr::Math(function, value) => format!("{} {value}", function.name()),
            Expr::BinaryMath(op, left, right) => format!("{} {left}, {right}", word(op)),
            Expr::Splat(value) => format!("splat {value}"),
            Expr::Lane(vector, lane) => format!("{vector}[{lane}]"),
            Expr::Lanes { vector, start, step } => format!("{vector}[{start}.. by {step}]"),
            Expr::Interleave(vectors) => format!("interleave {}", list(vectors)),
            Expr::MaskBits(mask) => format!("mask_bits {mask}"),
            Expr::TrailingZeros(value) => format!("trailing_zeros {value}"),
            Expr::CountOnes(value) => format!("count_ones {value}"),
            Expr::Offset { base, index, scale } => format!("{base} + {index} * {scale}"),
            Expr::Load { address, mask } => {
                let verb = if self.function.regs[address.0].lanes > 1 { "gather" } else { "load" };
                format!("{verb} {address}{}", under(*mask))
            }
            Expr::LoadIn(class, address) => format!("load {address} in class {class}"),
            Expr::Invoke(number, operands) => {
                format!("{}({})", self.plan.functions[*number].name, list(operands))
            }
            Expr::LoadShared(address) => format!("load_shared {address}"),
            Expr::Call(call, words) => format!("{}({})", call.name(), list(words)),
            Expr::CallHost(number, addresses) => {
                format!("cudf {}({})", self.plan.host_functions[*number], list(addresses))
            }
        }
    }
}

fn word(variant: &impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn under(mask: Option<Reg>) -> String {
    mask.map(|mask| format!(" where {mask}")).unwrap_or_default()
}

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&word(&self.prim))?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}
