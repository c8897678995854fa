//! Conversions in PTX.

use super::{Writer, arithmetic_type, memory_type, register_type};
use crate::{data::Type, ir::Operand};

impl Writer<'_> {
    pub(super) fn cast(&mut self, operand: Operand, to: Type) -> String {
        let (from, value) = (operand.ty(), self.operand(operand));
        let (from, value) = match from {
            _ if from == to => return self.copy(to, &value),
            Type::Bool => (Type::U32, self.select(Type::U32, &value, "1", "0")),
            Type::F16 | Type::BF16 => (Type::F32, self.widen(from, &value)),
            _ => (from, self.flush(from, &value)),
        };
        let source = if from.is_float() { from.to_string() } else { arithmetic_type(from) };
        let converted = match to {
            Type::Bool if from.is_float() => self.new_value(to, &format!("setp.neu.{from}"), &[&value, "0.0"]),
            Type::Bool => self.compare("ne", from, &value, "0"),
            Type::F16 | Type::BF16 => {
                let single = if from == Type::F32 { value } else { self.round_to_odd(from, &source, &value) };
                self.round_to_half(to, &single)
            }
            Type::F32 if from == Type::F32 => value,
            Type::F64 if from == Type::F32 => self.new_value(to, "cvt.f64.f32", &[&value]),
            Type::F32 | Type::F64 => self.new_value(to, &format!("cvt.rn.{to}.{source}"), &[&value]),
            _ if from.is_float() => {
                // PTX saturates, but what it makes of a NaN depends on the types.
                let whole = self.new_value(to, &format!("cvt.rzi.{}.{from}", memory_type(to)), &[&value]);
                let is_nan = self.new_value(Type::Bool, &format!("testp.notanumber.{from}"), &[&value]);
                self.select(to, &is_nan, "0", &whole)
            }
            _ => {
                // The source's sign decides how it widens, but the assembler can go by the result's, so they are alike.
                let wide = format!("{}{}", &source[..1], &arithmetic_type(to)[1..]);
                let resized = self.new_value(to, &format!("cvt.{wide}.{source}"), &[&value]);
                self.narrow(to, resized)
            }
        };
        self.flush(to, &converted)
    }

    pub(super) fn bitcast(&mut self, operand: Operand, to: Type) -> String {
        let (from, value) = (operand.ty(), self.operand(operand));
        let value = if matches!(operand, Operand::Const(_)) { self.copy(from, &value) } else { value };
        match (register_type(from), register_type(to)) {
            ("b16", "b16") => self.copy(to, &value),
            (_, "b16") => self.new_value(to, "cvt.u16.u32", &[&value]),
            _ if to.size() < 4 => self.narrow(to, value),
            _ => self.new_value(to, &format!("mov.b{}", to.width()), &[&value]),
        }
    }

    /// A half as an f32.
    pub(super) fn widen(&mut self, half: Type, value: &str) -> String {
        if half == Type::F16 {
            return self.new_value(Type::F32, "cvt.f32.f16", &[value]);
        }
        let bits = self.new_value(Type::U32, "cvt.u32.u16", &[value]);
        let bits = self.new_value(Type::U32, "shl.b32", &[&bits, "16"]);
        self.new_value(Type::F32, "mov.b32", &[&bits])
    }

    pub(super) fn round_to_half(&mut self, half: Type, single: &str) -> String {
        if half == Type::BF16 {
            self.target = 80;
        }
        self.new_value(half, &format!("cvt.rn.{half}.f32"), &[single])
    }

    /// An f32 whose last bit records whether anything was lost, so that rounding it to a half is
    /// the same as rounding once.
    fn round_to_odd(&mut self, from: Type, source: &str, value: &str) -> String {
        let cut = self.new_value(Type::U32, &format!("cvt.rz.f32.{source}"), &[value]);
        let back = if from.is_float() { "cvt.f64.f32".into() } else { format!("cvt.rzi.{source}.f32") };
        let back = self.new_value(from, &back, &[&cut]);
        let is_inexact = self.new_value(Type::Bool, &format!("setp.ne.{source}"), &[&back, value]);
        self.emit(&format!("@{is_inexact} or.b32 {cut}, {cut}, 1"));
        cut
    }
}
