//! Float operations in PTX. Every rounding is spelt out, which also forbids the assembler to fuse.

use super::Writer;
use crate::{
    data::Type,
    ir::{Op, integer_only},
};

impl Writer<'_> {
    pub(super) fn float_operation(&mut self, op: Op, ty: Type, operands: &[String]) -> String {
        let is_half = ty.size() == 2;
        if is_half && op == Op::Fma {
            if ty == Type::BF16 {
                self.target = 80;
            }
            return self.new_value(ty, &format!("fma.rn.{ty}"), &[&operands[0], &operands[1], &operands[2]]);
        }
        let operands: Vec<String> = operands
            .iter()
            .map(|operand| if is_half { self.widen(ty, operand) } else { self.flush(ty, operand) })
            .collect();
        let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
        let result = self.ieee(op, if is_half { Type::F32 } else { ty }, &operands);
        match op.result(ty) {
            Type::F16 | Type::BF16 => self.round_to_half(ty, &result),
            result_type => self.flush(result_type, &result),
        }
    }

    /// Under `ftz`, flushes an f32. A step of its own, because the `.ftz` forms of the operations
    /// also flush a result that only rounds up to the least normal number.
    pub(super) fn flush(&mut self, ty: Type, value: &str) -> String {
        if self.program.ftz && ty == Type::F32 {
            self.new_value(ty, "add.rn.ftz.f32", &[value, "0f80000000"])
        } else {
            value.into()
        }
    }

    /// On f32 or f64.
    pub(super) fn ieee(&mut self, op: Op, ty: Type, operands: &[&str]) -> String {
        let a = operands[0];
        let (result, opcode) = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Fma | Op::Sqrt => (ty, format!("{op}.rn")),
            Op::Recip => (ty, "rcp.rn".into()),
            Op::Abs if ty == Type::F32 => {
                // The assembler takes the result of a bare `abs.f32` to be at least zero, even if it is a NaN.
                let magnitude = self.new_value(ty, "abs.f32", operands);
                return self.new_value(ty, "and.b32", &[&magnitude, "0x7fffffff"]);
            }
            Op::Min | Op::Max | Op::Neg | Op::Abs => (ty, op.to_string()),
            Op::Eq | Op::Lt | Op::Le | Op::Gt | Op::Ge => (Type::Bool, format!("setp.{op}")),
            Op::Ne => (Type::Bool, "setp.neu".into()),
            Op::IsNan => (Type::Bool, "testp.notanumber".into()),
            Op::IsInf => (Type::Bool, "testp.infinite".into()),
            Op::IsFinite => (Type::Bool, "testp.finite".into()),
            Op::Floor => (ty, format!("cvt.rmi.{ty}")),
            Op::Ceil => (ty, format!("cvt.rpi.{ty}")),
            Op::Trunc => (ty, format!("cvt.rzi.{ty}")),
            Op::RoundEven => (ty, format!("cvt.rni.{ty}")),
            Op::Round => {
                // Adding toward zero cannot carry a value just short of a tie over it.
                let half = self.new_value(ty, &format!("copysign.{ty}"), &[a, "0.5"]);
                let nudged = self.new_value(ty, &format!("add.rz.{ty}"), &[a, &half]);
                return self.ieee(Op::Trunc, ty, &[&nudged]);
            }
            Op::Sign => {
                let unit = self.new_value(ty, &format!("copysign.{ty}"), &[a, "1.0"]);
                let is_signed = self.new_value(Type::Bool, &format!("setp.ne.{ty}"), &[a, "0.0"]);
                return self.select(ty, &is_signed, &unit, a);
            }
            Op::Rem
            | Op::Rsqrt
            | Op::Exp
            | Op::Exp2
            | Op::Log
            | Op::Log2
            | Op::Sin
            | Op::Cos
            | Op::Tan
            | Op::Asin
            | Op::Acos
            | Op::Atan
            | Op::Sinh
            | Op::Cosh
            | Op::Tanh
            | Op::Erf => {
                return self.call_routine(op.name(), ty, operands);
            }
            integer_only!() => unreachable!("validation refuses `{op}` on floats"),
        };
        self.new_value(result, &format!("{opcode}.{ty}"), operands)
    }

    /// The routines work in f64, which leaves an f32 result within 1 ULP.
    fn call_routine(&mut self, name: &str, ty: Type, operands: &[&str]) -> String {
        let opcode = if ty == Type::F32 { "cvt.f64.f32" } else { "mov.f64" };
        let operands: Vec<String> =
            operands.iter().map(|operand| self.new_value(Type::F64, opcode, &[operand])).collect();
        let result = self.new_register(Type::F64);
        let operands = Vec::from_iter(operands.iter().map(String::as_str));
        self.body.push(&self.routines.inline(name, Some(&result), &operands), self.span);
        if ty == Type::F32 { self.new_value(ty, "cvt.rn.f32.f64", &[&result]) } else { result }
    }
}
