//! The kernel IR: structured code over machine scalars, vectors, masks and addresses.
//!
//! It says nothing of any instruction set. Registers are assigned once, and are visible to the end
//! of their block. Variables carry values across branches and iterations, and start as zero.
//! An address need be aligned only for `Stream` and `LoadShared`.

mod emit;
mod plan;
mod print;

pub use emit::Emitter;
pub use plan::{LoopReport, Plan, VectorUnit};
use weld_data::Scalar;
use weld_ir::{BinaryOp, MathFn, UnaryOp};
use weld_runtime::abi::Call;
pub use weld_runtime::cpu::CACHE_LINE;

/// The type of one lane. Integers have no sign: operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prim {
    /// A truth value in a register. In memory it is an `I8`.
    Bit,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Address,
}

impl Prim {
    pub fn size(self) -> usize {
        match self {
            Prim::Bit | Prim::I8 => 1,
            Prim::I16 => 2,
            Prim::I32 | Prim::F32 => 4,
            Prim::I64 | Prim::F64 | Prim::Address => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Prim::F32 | Prim::F64)
    }

    /// The integer type of this size.
    pub fn integer(size: usize) -> Prim {
        [Prim::I8, Prim::I16, Prim::I32, Prim::I64][size.ilog2() as usize]
    }

    pub fn times(self, lanes: usize) -> Ty {
        Ty { prim: self, lanes }
    }
}

impl From<Scalar> for Prim {
    fn from(scalar: Scalar) -> Prim {
        match scalar {
            Scalar::Bool => Prim::Bit,
            Scalar::I8 | Scalar::U8 => Prim::I8,
            Scalar::I16 | Scalar::U16 => Prim::I16,
            Scalar::I32 | Scalar::U32 => Prim::I32,
            Scalar::I64 | Scalar::U64 => Prim::I64,
            Scalar::F32 => Prim::F32,
            Scalar::F64 => Prim::F64,
        }
    }
}

/// A scalar, or a vector. Outside loads, stores and shuffles its lanes are a power of two, up to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub prim: Prim,
    pub lanes: usize,
}

impl From<Prim> for Ty {
    fn from(prim: Prim) -> Ty {
        prim.times(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Var(pub usize);

/// A function with the signature [`weld_runtime::abi::Kernel`].
#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    /// The type of each register. The first five are the parameters.
    pub regs: Vec<Ty>,
    pub vars: Vec<Ty>,
    /// The size of each piece of stack memory.
    pub slots: Vec<usize>,
    pub body: Block,
    /// Whether it only starts loops that run elsewhere, so that its own speed does not matter.
    pub is_glue: bool,
    /// Whether it is scalar code as a person wrote it, whose loops the back end should tidy.
    pub is_sequential: bool,
}

impl Function {
    pub const PARAMS: [Prim; 5] =
        [Prim::Address, Prim::Address, Prim::Address, Prim::I64, Prim::I64];
    pub const TASK: Reg = Reg(0);
    pub const ENV: Reg = Reg(1);
    pub const DATA: Reg = Reg(2);
    pub const LOW: Reg = Reg(3);
    pub const HIGH: Reg = Reg(4);
}

pub type Block = Vec<Inst>;

#[derive(Debug)]
pub enum Inst {
    Let(Reg, Expr),
    Set(Var, Reg),
    /// Writes consecutive elements, only those that the mask selects.
    Store {
        address: Reg,
        value: Reg,
        mask: Option<Reg>,
    },
    /// Writes memory that only accesses of the same class, or of none, can touch.
    StoreIn {
        class: usize,
        address: Reg,
        value: Reg,
    },
    /// Writes whole, aligned cache lines without keeping them in the caches.
    Stream {
        address: Reg,
        value: Reg,
    },
    /// Writes the selected lanes next to each other, and garbage up to the vector's full width.
    Compress {
        address: Reg,
        value: Reg,
        mask: Reg,
    },
    Prefetch(Reg),
    /// `rarely` says that the condition is almost never true.
    If {
        condition: Reg,
        then: Block,
        otherwise: Block,
        rarely: bool,
    },
    /// Repeats until a `Break`.
    Loop(Block),
    /// Leaves the innermost loop. Like `Return`, it ends its block.
    Break,
    /// Leaves this many loops and one more.
    BreakOut(usize),
    Return(Reg),
}

/// The operands of a lane-wise operation have the same number of lanes as its result.
#[derive(Debug)]
pub enum Expr {
    /// These bits in every lane.
    Const(u64),
    /// 0, 1, 2, ...
    LaneNumbers,
    Get(Var),
    /// The address of a piece of stack memory.
    Slot(usize),
    /// The address of a function of the plan.
    Function(usize),
    Binary(Arith, Reg, Reg),
    /// `Add`, `Sub` or `Mul` of signed scalars, for a result that `Overflows` will check.
    Exact(Arith, Reg, Reg),
    Overflows(Arith, Reg, Reg),
    Compare(Test, Reg, Reg),
    /// `a * b + c` on floats, rounded once where the target can.
    MulAdd(Reg, Reg, Reg),
    /// Any but `Not`. An integer is taken as signed.
    Unary(UnaryOp, Reg),
    Convert(Conversion, Reg),
    Select(Reg, Reg, Reg),
    Math(MathFn, Reg),
    /// One of which [`BinaryOp::is_math`] holds.
    BinaryMath(BinaryOp, Reg, Reg),
    Splat(Reg),
    /// One lane of a vector, by an `I64` number.
    Lane(Reg, Reg),
    /// As many lanes as the result has, at regular steps.
    Lanes {
        vector: Reg,
        start: usize,
        step: usize,
    },
    /// The first lane of each vector, then the second of each, and so on.
    Interleave(Vec<Reg>),
    /// A mask as an `I64`, with the first lane in the lowest bit.
    MaskBits(Reg),
    TrailingZeros(Reg),
    CountOnes(Reg),
    /// `base + index * scale`. Either operand may be a scalar when the other is a vector.
    Offset {
        base: Reg,
        index: Reg,
        scale: usize,
    },
    /// Reads consecutive elements, or gathers from a vector of addresses. Lanes that the mask does
    /// not select are not read, and are zero.
    Load {
        address: Reg,
        mask: Option<Reg>,
    },
    /// Reads memory of a class, as for [`Inst::StoreIn`].
    LoadIn(usize, Reg),
    /// Reads what another thread may be writing.
    LoadShared(Reg),
    /// Calls the runtime with the task and these words.
    Call(Call, Vec<Reg>),
    /// Calls one of [`Plan::host_functions`] with these scalars.
    CallHost(usize, Vec<Reg>),
    /// Calls a function of the plan.
    Invoke(usize, [Reg; 5]),
}

/// Floats take `Add`, `Sub`, `Mul`, `Div`, `Rem` and `CopySign`. An integer division must be defined
/// in every lane. A lane that is shifted by its width or more must be selected away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arith {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    UnsignedDiv,
    UnsignedRem,
    /// Unsigned, and all ones on overflow.
    SaturatingMul,
    And,
    Or,
    Xor,
    ShiftLeft,
    /// With zeros coming in.
    ShiftRight,
    SignedShiftRight,
    CopySign,
}

/// On floats only `Ne` holds for a NaN. `Below` and `NotAbove` are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Eq,
    Ne,
    Lt,
    Le,
    Below,
    NotAbove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// Between numbers, with an integer on either side taken as signed. A float must be in range.
    Signed,
    Unsigned,
    /// The same bits as another type of the same size.
    Bits,
}
