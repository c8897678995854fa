//! Loads, stores, atomics and tensor-core tiles in PTX. No access is guarded: one that is out of
//! bounds is a finding.

use super::{Writer, arithmetic_type, memory_name, memory_type};
use crate::{data::Type, ir::*, lanes::Space};

/// Emits the new value of an element, from its old value and the atomic's operand.
type Update<W> = fn(&mut W, Type, &[&str]) -> String;

impl Writer<'_> {
    pub(super) fn address(&mut self, element: &Element) -> (Space, String) {
        let (info, name) = (self.program.memory(element.memory), memory_name(self.program, element.memory));
        let base = match info.space {
            Space::Global => {
                let generic = self.load("ld.param", Type::U64, &name);
                self.new_value(Type::U64, "cvta.to.global.u64", &[&generic])
            }
            Space::Shared | Space::Local => self.new_value(Type::U64, "mov.u64", &[&name]),
        };
        let (ty, index) = (element.index.ty(), self.operand(element.index));
        let opcode = format!("mad.{}.{}", if ty.width() == 64 { "lo" } else { "wide" }, arithmetic_type(ty));
        (info.space, self.new_value(Type::U64, &opcode, &[&index, &info.ty.size().to_string(), &base]))
    }

    pub(super) fn load(&mut self, opcode: &str, ty: Type, address: &str) -> String {
        let (opcode, address) = (format!("{opcode}.{}", memory_type(ty)), format!("[{address}]"));
        if ty != Type::Bool {
            return self.new_value(ty, &opcode, &[&address]);
        }
        let word = self.new_value(Type::U32, &opcode, &[&address]);
        self.compare("ne", Type::U32, &word, "0")
    }

    pub(super) fn store(&mut self, element: &Element, source: Operand) {
        let (ty, value) = (source.ty(), self.operand(source));
        let value = if ty == Type::Bool { self.select(Type::U32, &value, "1", "0") } else { value };
        let (space, address) = self.address(element);
        self.emit(&format!("st.{space}.{} [{address}], {value}", memory_type(ty)));
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, element: &Element, operands: &[Operand], acquires: bool) -> String {
        let ty = self.program.memory(element.memory).ty;
        let mut operands = self.operands(operands);
        let (space, address) = self.address(element);
        let bits = format!("b{}", ty.width());
        let summed = if ty.is_float() { ty } else { ty.unsigned() };
        let (load, update) = if acquires { ("acquire", "acq_rel") } else { ("relaxed", "release") };
        let atom = format!("atom.{update}.gpu.{space}");
        let mut retry = |update| self.cas_loop(ty, (space, &address), &atom, &operands[0], update);
        let form = match op {
            AtomicOp::Load => return self.load(&format!("ld.{load}.gpu.{space}"), ty, &address),
            AtomicOp::Nand => return retry(Self::nand),
            AtomicOp::Min if ty.is_float() => return retry(|writer, ty, pair| writer.ieee(Op::Min, ty, pair)),
            AtomicOp::Max if ty.is_float() => return retry(|writer, ty, pair| writer.ieee(Op::Max, ty, pair)),
            AtomicOp::Add => format!("add.{summed}"),
            AtomicOp::Sub => {
                let negated = if ty.is_float() { ty.to_string() } else { format!("s{}", ty.width()) };
                operands[0] = self.new_value(ty, &format!("neg.{negated}"), &[&operands[0]]);
                format!("add.{summed}")
            }
            AtomicOp::Min => format!("min.{}", arithmetic_type(ty)),
            AtomicOp::Max => format!("max.{}", arithmetic_type(ty)),
            AtomicOp::And => format!("and.{bits}"),
            AtomicOp::Or => format!("or.{bits}"),
            AtomicOp::Xor => format!("xor.{bits}"),
            AtomicOp::Exchange => format!("exch.{bits}"),
            AtomicOp::CompareExchange => format!("cas.{bits}"),
        };
        self.new_value(ty, &format!("{atom}.{form}"), &[&format!("[{address}]"), &operands.join(", ")])
    }

    fn nand(&mut self, ty: Type, operands: &[&str]) -> String {
        let both = self.integer_operation(Op::And, ty, operands);
        self.integer_operation(Op::Not, ty, &[&both])
    }

    /// An atomic that the hardware lacks, as a compare-and-swap that is retried until no other thread interferes.
    fn cas_loop(&mut self, ty: Type, at: (Space, &str), atom: &str, operand: &str, update: Update<Self>) -> String {
        let (space, address) = at;
        let (word, bits) = (ty.unsigned(), format!("b{}", ty.width()));
        let seen = self.load(&format!("ld.relaxed.gpu.{space}"), word, address);
        let again = self.new_label("retry");
        self.emit_label(&again);
        let old = self.new_value(ty, &format!("mov.{bits}"), &[&seen]);
        let new = update(self, ty, &[&old, operand]);
        self.emit(&format!("{atom}.cas.{bits} {seen}, [{address}], {old}, {new}"));
        let lost = self.new_value(Type::Bool, &format!("setp.ne.{bits}"), &[&seen, &old]);
        self.emit(&format!("@{lost} bra {again}"));
        old
    }

    pub(super) fn mma(&mut self, sum: &Tile, a: &Tile, b: &Tile) {
        const SHAPE: &str = "sync.aligned.row.m16n16k16";
        self.emit("bar.warp.sync -1");
        let [a, b, total] =
            [("a", a, Type::F16), ("b", b, Type::F16), ("c", sum, Type::F32)].map(|(role, tile, ty)| {
                let registers = [(); 8].map(|()| self.new_register(if ty == Type::F32 { ty } else { Type::U32 }));
                let (fragment, (space, address)) = (format!("{{{}}}", registers.join(", ")), self.address(&tile.start));
                self.emit(&format!("wmma.load.{role}.{SHAPE}.{space}.{ty} {fragment}, [{address}], {}", tile.stride));
                fragment
            });
        self.emit(&format!("wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {total}, {a}, {b}, {total}"));
        let (space, address) = self.address(&sum.start);
        self.emit(&format!("wmma.store.d.{SHAPE}.{space}.f32 [{address}], {total}, {}", sum.stride));
        self.emit("bar.warp.sync -1");
    }
}
