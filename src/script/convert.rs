//! Script values as Rust values, and back.

use super::{
    call::{Call, Outcome, mistake},
    recording::{Array, Lane},
};
use crate::{
    base::regex,
    check::{Kernel, Path},
    data::{DataError, Extents, Number, Scalar, Tensor, Type},
    finding::Kind,
    ir::Operand,
};
use regex_lite::Captures;
use rhai::{Dynamic, FnPtr, INT, Map};
use std::{
    borrow::Cow,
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
    Extents, "a length or a shape, such as [4, 8]", |given| {
        usize::from_script(given).map(Extents::from).or_else(|| Extents::new(Vec::from_script(given)?).ok())
    };
    Array, "a buffer or an array of the kernel";
    Rc<Kernel>, "a kernel";
    Path, one_of(&Path::OWN_NAMES), |given| String::from_script(given)?.parse().ok();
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

pub(super) fn one_of(names: &[&str]) -> String {
    format!("one of \"{}\"", names.join("\", \""))
}

/// A value as an error message names it.
pub(super) fn describe(given: &Dynamic) -> String {
    let given = given.flatten_clone();
    if let Some(lane) = given.read_lock::<Lane>() {
        return match lane.operand {
            Operand::Const(scalar) => format!("the {} constant {scalar}", scalar.ty),
            Operand::Value(value) => format!("a kernel's {} value", value.ty),
        };
    }
    if let Some(tensor) = given.read_lock::<Tensor>() {
        let size = if tensor.is_flat() { tensor.len().to_string() } else { tensor.shape().to_string() };
        return format!("a tensor of {size} {}", tensor.ty());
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
        () if given.is::<crate::check::Constant>() => "a `constant` buffer".into(),
        () if given.is::<super::bindings::Empty>() => "an `empty` buffer".into(),
        () if given.is::<super::bindings::Alias>() => "an alias".into(),
        () if given.is::<super::bindings::Described>() => {
            format!("a `{}`", given.clone().cast::<super::bindings::Described>().form)
        }
        () if given.is_map() => "a map".into(),
        () if given.is_variant() => format!("a {}", script_type_names(given.type_name())),
        () => format!("{given:?}"),
    }
}

/// The text, with a script's name in the place of each Rust type's.
pub(super) fn script_type_names(text: &str) -> String {
    let ours =
        super::bindings::type_names().into_iter().fold(text.to_owned(), |text, (rust, name)| text.replace(rust, name));
    let rhais = regex!(r"\b(?:alloc|core|std|rhai)::(?:\w+::)*(\w+)(?:<[\w:<>, ]*>)?").replace_all(
        &ours,
        |found: &Captures| match &found[1] {
            "Vec" => "array".into(),
            "BTreeMap" => "map".into(),
            "FnPtr" => "closure".into(),
            "ImmutableString" => "string".into(),
            "RangeInclusive" => "range".into(),
            other => other.to_lowercase(),
        },
    );
    rhais.into()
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

/// A typed constant as a plain number.
pub(super) fn to_plain(given: &Dynamic) -> Outcome {
    match given.read_lock::<Lane>().map(|lane| lane.operand) {
        Some(Operand::Const(scalar)) => Ok(plain(scalar)),
        _ => mistake(format!("{} is known only when the kernel runs", describe(given)), "convert it with `cast`"),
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

    /// Arrays in an array give it a shape.
    pub fn tensor(&self, ty: Type, items: &[Dynamic]) -> Outcome<Tensor> {
        let (mut extents, mut level) = (vec![items.len()], Cow::Borrowed(items));
        while let Some(extent) = level.first().and_then(|first| Some(first.as_array_ref().ok()?.len())) {
            let rows = level.iter().map(|row| Vec::<Dynamic>::from_script(row).filter(|row| row.len() == extent));
            let Some(rows) = rows.collect::<Option<Vec<_>>>() else {
                return mistake("the rows of this array are not all alike", "give each row the same number of values");
            };
            extents.push(extent);
            Extents::new(extents.clone())?;
            level = rows.concat().into();
        }
        let bits = |index: usize| self.scalar(ty, &level[index]).map(|scalar| scalar.bits);
        Ok(Tensor::try_tabulate(ty, level.len(), bits)?.shaped(&Extents::new(extents)?)?)
    }

    /// A tensor as it is, or an array or a number as one of `ty`.
    pub fn tensor_like(&self, ty: Type, given: &Dynamic) -> Outcome<Tensor> {
        let items = || Vec::from_script(given).unwrap_or_else(|| vec![given.clone()]);
        Tensor::from_script(given).map_or_else(|| self.tensor(ty, &items()), Ok)
    }
}

/// The names that stand for a value in every script, unless it has its own.
pub(super) fn constants() -> impl Iterator<Item = (String, Dynamic)> {
    let numbers = [("INF", f64::INFINITY), ("NAN", f64::NAN)].map(|(name, number)| (name.into(), number.into()));
    Type::ALL.iter().map(|&ty| (ty.constant_name(), Dynamic::from(ty))).chain(numbers)
}
