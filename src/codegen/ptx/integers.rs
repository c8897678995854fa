//! Integer operations in PTX, with a guard wherever PTX leaves a result open.

use super::{Writer, arithmetic_type, memory_type, register_type};
use crate::{
    data::{Scalar, Type},
    ir::{Op, float_only},
};

impl Writer<'_> {
    pub(super) fn integer_operation(&mut self, op: Op, ty: Type, operands: &[&str]) -> String {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let (number, bits, width) = (arithmetic_type(ty), register_type(ty), ty.width());
        let signed = format!("s{}", width.max(32));
        let wide = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => return self.compare(op.name(), ty, a, b),
            // The assembler of CUDA 13.0 joins two `max.s32` into one instruction, and loses an operand's negation.
            Op::Min | Op::Max if ty.is_signed() && width <= 32 => {
                let is_first = self.compare(if op == Op::Min { "lt" } else { "gt" }, ty, a, b);
                return self.select(ty, &is_first, a, b);
            }
            Op::Min | Op::Max => return self.new_value(ty, &format!("{op}.{number}"), operands),
            Op::And | Op::Or | Op::Xor => return self.new_value(ty, &format!("{op}.{bits}"), operands),
            Op::Add | Op::Sub => self.new_value(ty, &format!("{op}.{number}"), operands),
            Op::Mul => self.new_value(ty, &format!("mul.lo.{number}"), operands),
            Op::Div | Op::Rem => self.divide(op, ty, a, b),
            Op::Neg => self.new_value(ty, &format!("neg.{signed}"), operands),
            // The assembler of CUDA 13.0 takes the result of `abs` to be positive, which that of the least number is not.
            Op::Abs if ty.is_signed() => {
                let negated = self.new_value(ty, &format!("neg.{signed}"), operands);
                self.integer_operation(Op::Max, ty, &[a, &negated])
            }
            Op::Abs => self.copy(ty, a),
            Op::Sign => {
                let capped = self.integer_operation(Op::Min, ty, &[a, "1"]);
                if ty.is_signed() { self.integer_operation(Op::Max, ty, &[&capped, "-1"]) } else { capped }
            }
            Op::AbsDiff => {
                let [larger, smaller] = [Op::Max, Op::Min].map(|op| self.integer_operation(op, ty, operands));
                self.new_value(ty, &format!("sub.{number}"), &[&larger, &smaller])
            }
            Op::MulHigh if width >= 32 => self.new_value(ty, &format!("mul.hi.{number}"), operands),
            Op::MulHigh => {
                let product = self.new_value(ty, &format!("mul.lo.{number}"), operands);
                self.new_value(ty, &format!("shr.{number}"), &[&product, &width.to_string()])
            }
            Op::SaturatingAdd => return self.saturate(Op::Add, ty, a, b),
            Op::SaturatingSub => return self.saturate(Op::Sub, ty, a, b),
            Op::SaturatingMul => return self.saturate(Op::Mul, ty, a, b),
            Op::Not => self.new_value(ty, &format!("not.{bits}"), operands),
            Op::Shl | Op::Shr => {
                let count = self.shift_count(ty, b);
                let opcode = if op == Op::Shl { format!("shl.{bits}") } else { format!("shr.{number}") };
                self.new_value(ty, &opcode, &[a, &count])
            }
            Op::RotateLeft | Op::RotateRight => {
                let (pattern, count) = (self.zero_extend(ty, a), self.shift_count(ty, b));
                let back = self.new_value(Type::U32, "sub.u32", &[&width.to_string(), &count]);
                let (left, right) = if op == Op::RotateLeft { (count, back) } else { (back, count) };
                let left = self.new_value(ty, &format!("shl.{bits}"), &[&pattern, &left]);
                let right = self.new_value(ty, &format!("shr.{bits}"), &[&pattern, &right]);
                self.new_value(ty, &format!("or.{bits}"), &[&left, &right])
            }
            Op::Popcount => return self.count_bits("popc", ty, a),
            Op::Clz if width >= 32 => return self.count_bits("clz", ty, a),
            Op::Clz => {
                let zeros = self.count_bits("clz", ty, a);
                return self.new_value(ty, "sub.u32", &[&zeros, &(32 - width).to_string()]);
            }
            Op::Ctz => {
                let reversed = self.integer_operation(Op::ReverseBits, ty, operands);
                return self.integer_operation(Op::Clz, ty, &[&reversed]);
            }
            Op::ReverseBits => {
                let reversed = self.new_value(ty, &format!("brev.{bits}"), operands);
                if width >= 32 {
                    reversed
                } else {
                    self.new_value(ty, "shr.u32", &[&reversed, &(32 - width).to_string()])
                }
            }
            Op::Unpack4Low => self.field(ty, a, 0, 4),
            Op::Unpack4High => self.field(ty, a, 4, 4),
            Op::Unpack8Low => self.field(ty, a, 0, 8),
            Op::Unpack8High => self.field(ty, a, width - 8, 8),
            float_only!() => unreachable!("validation refuses `{op}` on integers"),
        };
        self.narrow(ty, wide)
    }

    /// Cuts a 32-bit register to a narrower type, and extends it again.
    pub(super) fn narrow(&mut self, ty: Type, wide: String) -> String {
        if ty.width() >= 32 {
            wide
        } else {
            self.new_value(ty, &format!("cvt.{}.{}", arithmetic_type(ty), memory_type(ty)), &[&wide])
        }
    }

    /// The type's own bits, with no copies of its sign above them.
    fn zero_extend(&mut self, ty: Type, value: &str) -> String {
        if ty.is_signed() { self.narrow(ty.unsigned(), value.into()) } else { value.into() }
    }

    pub(super) fn compare(&mut self, relation: &str, ty: Type, a: &str, b: &str) -> String {
        self.new_value(Type::Bool, &format!("setp.{relation}.{}", arithmetic_type(ty)), &[a, b])
    }

    /// A shift count modulo the width, where PTX would clamp it.
    fn shift_count(&mut self, ty: Type, count: &str) -> String {
        if let Ok(known) = count.parse::<i64>() {
            return known.rem_euclid(ty.width().into()).to_string();
        }
        let count = if ty.width() == 64 { self.new_value(Type::U32, "cvt.u32.u64", &[count]) } else { count.into() };
        self.new_value(Type::U32, "and.b32", &[&count, &(ty.width() - 1).to_string()])
    }

    fn count_bits(&mut self, opcode: &str, ty: Type, value: &str) -> String {
        let pattern = self.zero_extend(ty, value);
        let count = self.new_value(Type::U32, &format!("{opcode}.{}", register_type(ty)), &[&pattern]);
        if ty.width() == 64 { self.new_value(ty, "cvt.u64.u32", &[&count]) } else { count }
    }

    fn field(&mut self, ty: Type, value: &str, start: u32, len: u32) -> String {
        let opcode = format!("bfe.{}", arithmetic_type(ty.unsigned()));
        self.new_value(ty, &opcode, &[value, &start.to_string(), &len.to_string()])
    }

    fn divide(&mut self, op: Op, ty: Type, a: &str, b: &str) -> String {
        let opcode = format!("{op}.{}", arithmetic_type(ty));
        if b.parse::<i64>().is_ok_and(|known| known > 0) {
            return self.new_value(ty, &opcode, &[a, b]);
        }
        // In a register, or the assembler refuses a constant zero.
        let b = &self.copy(ty, b);
        let mut result = self.new_value(ty, &opcode, &[a, b]);
        if ty.is_signed() {
            let by_minus_one = self.compare("eq", ty, b, "-1");
            let exact = if op == Op::Div { self.integer_operation(Op::Neg, ty, &[a]) } else { "0".into() };
            result = self.select(ty, &by_minus_one, &exact, &result);
        }
        let by_zero = self.compare("eq", ty, b, "0");
        self.select(ty, &by_zero, "-1", &result)
    }

    fn saturate(&mut self, op: Op, ty: Type, a: &str, b: &str) -> String {
        let wrapped = self.integer_operation(op, ty, &[a, b]);
        let greatest = if ty.is_signed() { ty.mask() >> 1 } else { ty.mask() };
        let [least, greatest] = [!greatest, greatest].map(|bits| self.constant(Scalar::from_bits(ty, bits)));
        let sign_shift = (ty.width() - 1).to_string();
        let (overflowed, limit) = match (op, ty.is_signed()) {
            (Op::Add, false) => (self.compare("lt", ty, &wrapped, a), greatest),
            (Op::Sub, false) => (self.compare("lt", ty, a, b), least),
            (_, false) => {
                let high = self.integer_operation(Op::MulHigh, ty, &[a, b]);
                (self.compare("ne", ty, &high, "0"), greatest)
            }
            (_, true) => {
                let signs_differ = self.integer_operation(Op::Xor, ty, &[a, b]);
                let overflowed = if op == Op::Mul {
                    let high = self.integer_operation(Op::MulHigh, ty, &[a, b]);
                    let sign = self.integer_operation(Op::Shr, ty, &[&wrapped, &sign_shift]);
                    self.compare("ne", ty, &high, &sign)
                } else {
                    // It overflows if both terms have the same sign, and the result has the other.
                    let same_sign = if op == Op::Add {
                        self.integer_operation(Op::Not, ty, &[&signs_differ])
                    } else {
                        signs_differ.clone()
                    };
                    let sign_changed = self.integer_operation(Op::Xor, ty, &[a, &wrapped]);
                    let both = self.integer_operation(Op::And, ty, &[&same_sign, &sign_changed]);
                    self.compare("lt", ty, &both, "0")
                };
                let is_negative = self.compare("lt", ty, if op == Op::Mul { &signs_differ } else { a }, "0");
                (overflowed, self.select(ty, &is_negative, &least, &greatest))
            }
        };
        self.select(ty, &overflowed, &limit, &wrapped)
    }
}
