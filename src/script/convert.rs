//! Script values as Rust values, and back.

use super::{
    call::{Call, Outcome, mistake},
    recording::{Array, Lane},
};
use crate::{
    check::{Kernel, Path},
    data::{DataError, Number, Scalar, Tensor, Type},
    finding::Kind,
    ir::Operand,
};
use rhai::{Dynamic, FnPtr, INT, Map};
use std::{
    ops::{Range, RangeInclusive},
    rc::Rc,
};
use strum::VariantNames;

pub(super) trait FromScript: Sized {
    /// Completes "must be …".
    fn expected() -> String;
    fn from_script(given: &Dynamic) -> Option<Self>;
}

macro_rules! from_script {
    ($($ty:ty, $expected:expr $(, |$given:ident| $convert:expr)?;)*) => {$(
        impl $crate::script::convert::FromScript for $ty {
            fn expected() -> String { $expected.into() }
            fn from_script(given: &rhai::Dynamic) -> Option<Self> { from_script!(@convert given $(, |$given| $convert)?) }
        }
    )*};
    (@convert $value:ident) => { $value.flatten_clone().try_cast() };
    (@convert $value:ident, |$given:ident| $convert:expr) => {{ let $given = $value; $convert }};
}
pub(super) use from_script;

from_script! {
    Dynamic, "a value", |given| Some(given.flatten_clone());
    bool, "true or false";
    INT, "a whole number";
    usize, "a whole number from 0 up", |given| given.as_int().ok()?.try_into().ok();
    u32, "a whole number from 0 to 2^32 - 1", |given| given.as_int().ok()?.try_into().ok();
    f64, "a number", |given| given.as_float().ok().or(given.as_int().ok().map(|int| int as f64));
    String, "a string", |given| given.flatten_clone().into_string().ok();
    Map, "a map, such as #{ name: value }";
    FnPtr, "a closure, such as || { … }";
    Type, "a type, such as F32";
    Tensor, "a tensor";
    Array, "a buffer or an array of the kernel";
    Rc<Kernel>, "a kernel";
    Path, one_of(Path::VARIANTS), |given| String::from_script(given)?.parse().ok();
    Kind, one_of(Kind::VARIANTS), |given| String::from_script(given)?.parse().ok();
    Range<INT>, "a range, such as 0..4", |given| {
        let inclusive = || given.flatten_clone().try_cast::<RangeInclusive<INT>>().map(|range| *range.start()..range.end().saturating_add(1));
        given.flatten_clone().try_cast().or_else(inclusive)
    };
    Range<usize>, "[byte_offset, byte_len]", |given| match Vec::<usize>::from_script(given)?[..] {
        [offset, len] => Some(offset..offset + len),
        _ => None,
    };
    [u32; 3], "a whole number, or [x, y, z]", |given| {
        let extents = u32::from_script(given).map(|x| vec![x]).or_else(|| Vec::from_script(given)).filter(|extents| (1..=3).contains(&extents.len()))?;
        Some([0, 1, 2].map(|axis| extents.get(axis).copied().unwrap_or(1)))
    };
    Number, "a number", |given| {
        let typed = || match given.read_lock::<Lane>()?.operand { Operand::Const(scalar) => Some(scalar.number()), Operand::Value(_) => None };
        let int = given.as_int().ok().map(|int| Number::Int(int.into()));
        int.or_else(|| given.as_float().ok().map(Number::Float)).or_else(|| given.as_bool().ok().map(Number::Bool)).or_else(typed)
    };
}

impl<T: FromScript> FromScript for Vec<T> {
    fn expected() -> String {
        format!("an array in which each item is {}", T::expected())
    }

    fn from_script(given: &Dynamic) -> Option<Self> {
        given.as_array_ref().ok()?.iter().map(T::from_script).collect()
    }
}

fn one_of(names: &[&str]) -> String {
    format!("one of \"{}\"", names.join("\", \""))
}

/// A value as an error message names it.
pub(super) fn describe(given: &Dynamic) -> String {
    let given = given.flatten_clone();
    if let Some(lane) = given.read_lock::<Lane>() {
        return format!("a kernel's {} value", lane.operand.ty());
    }
    if let Some(tensor) = given.read_lock::<Tensor>() {
        return format!("a tensor of {} {}", tensor.len(), tensor.ty());
    }
    if let Some(ty) = given.read_lock::<Type>() {
        return format!("the type {}", ty.constant_name());
    }
    if let Ok(items) = given.as_array_ref()
        && items.len() > 8
    {
        return format!("an array of {}", items.len());
    }
    match () {
        () if given.is_unit() => "nothing".into(),
        () if given.is_fnptr() => "a closure".into(),
        () if given.is::<Array>() => "a whole buffer".into(),
        () if given.is::<Rc<Kernel>>() || given.is::<super::bindings::Undeclared>() => "a kernel".into(),
        () if given.is::<super::bindings::Empty>() => "an `empty` buffer".into(),
        () if given.is::<super::bindings::Alias>() => "an alias".into(),
        () if given.is_map() => "a map".into(),
        () if given.is_variant() => format!(
            "a {}",
            given.type_name().trim_end_matches('>').rsplit("::").next().unwrap_or_default().to_lowercase()
        ),
        () => format!("{given:?}"),
    }
}

pub(super) fn map_of<const N: usize>(fields: [(&str, Dynamic); N]) -> Map {
    fields.into_iter().map(|(key, field)| (key.into(), field)).collect()
}

/// A u64 past Rhai's greatest integer keeps its bits, as a hexadecimal literal does.
pub(super) fn plain(scalar: Scalar) -> Dynamic {
    match scalar.number() {
        Number::Bool(truth) => truth.into(),
        Number::Int(int) => (int as INT).into(),
        Number::Float(float) => float.into(),
    }
}

impl Call<'_> {
    /// A number as a value of `ty`, which it must fit.
    pub fn scalar(&self, ty: Type, given: &Dynamic) -> Outcome<Scalar> {
        let value: Number = self.convert(given, || format!("a value of {ty}"))?;
        match (value, ty.is_int()) {
            // Rhai reads `0xffffffffffffffff` as -1, so the text must tell the two apart.
            (Number::Int(int @ ..0), _) if ty == Type::U64 && self.host.files.has_hex_literal(int as u64) => {
                Ok(Scalar::from_bits(ty, int as u64))
            }
            // It reads a longer decimal as a float, which has lost digits.
            (Number::Float(float), true) if float.abs() > 2f64.powi(53) && float.is_finite() => {
                mistake(DataError::DoesNotFit { value, ty }.to_string() + " exactly", "write the number in hexadecimal")
            }
            _ => Ok(Scalar::new(ty, value)?),
        }
    }

    pub fn tensor(&self, ty: Type, items: &[Dynamic]) -> Outcome<Tensor> {
        Tensor::try_tabulate(ty, items.len(), |index| Ok(self.scalar(ty, &items[index])?.bits))
    }
}
