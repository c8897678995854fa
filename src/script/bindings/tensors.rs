//! Making and reading tensors, and the corpora.

use crate::{
    array,
    data::{DataError, Extents, Number, Rng, Scalar, Tensor, Type, corpus},
    ir::Operand,
    script::{
        call::{ANY, Api, Call, INDEX_GET, INDEX_SET, Outcome, mistake, value},
        convert::{FromScript, describe, plain},
        recording::Lane,
    },
};
use rhai::{Dynamic, FnPtr, INT};
use std::{any::TypeId, ops::Range};

/// Binds a function whose argument number `shape` is a length or a shape. `make` is given the length.
fn maker(api: &mut Api, usage: &str, shape: usize, make: impl Fn(&Call, usize) -> Outcome<Tensor> + 'static) {
    api.function(&format!("{usage} -> Tensor"), move |call| {
        let shape: Extents = call.arg(shape)?;
        value(make(call, shape.lanes())?.shaped(&shape)?)
    });
}

pub(super) fn bind(api: &mut Api) {
    api.about(
        "A tensor of these values; arrays in the array give it a shape. A float rounds to nearest, and an integer that \
         does not fit is an error.",
    );
    api.function("tensor(TYPE, [values]) -> Tensor", |call| {
        value(call.tensor(call.arg(0)?, &call.arg::<Vec<Dynamic>>(1)?)?)
    });
    api.about("A tensor whose lanes have these bit patterns.");
    api.function("from_bits(TYPE, [patterns]) -> Tensor", from_bits);
    api.about("A tensor of zeros.");
    maker(api, "zeros(TYPE, shape)", 1, |call, len| Ok(Tensor::tabulate(call.arg(0)?, len, |_| 0)?));
    api.about("A tensor with one value in every lane.");
    maker(api, "full(TYPE, shape, value)", 1, |call, len| {
        let scalar = call.scalar(call.arg(0)?, &call.args[2])?;
        Ok(Tensor::tabulate(scalar.ty, len, |_| scalar.bits)?)
    });
    api.about("A tensor of 0, 1, 2 and so on.");
    maker(api, "iota(TYPE, shape)", 1, |call, len| numbered(call.arg(0)?, len, |index| index));
    api.about("A tensor whose lane `i`, counted flat, is what the closure gives for `i`.");
    maker(api, "tabulate(TYPE, shape, |i| …)", 1, |call, len| {
        tabulate(call, call.arg(0)?, len, |index| (index as INT).into())
    });
    api.about(
        "Uniform values from `low` up to, but not including, `high`. They are fixed by `--seed`, the test's name and \
         the order of the calls.",
    );
    maker(api, "random(TYPE, shape, low, high)", 1, random);
    api.about("Normal values with a mean of 0 and a deviation of 1. They are fixed as those of `random` are.");
    maker(api, "normal(TYPE, shape)", 1, |call, len| {
        Ok(array::normal(call.arg(0)?, &len.into(), call.state().rng.bits())?)
    });
    api.about("Each whole number from 0 to `n - 1` once, in an order that is fixed as the values of `random` are.");
    maker(api, "permutation(TYPE, n)", 1, permutation);
    api.about("The text's UTF-8 as a U8 tensor.");
    // Only a method on strings comes before Rhai's own `bytes`, which counts them.
    api.method::<rhai::ImmutableString>("bytes(text) -> Tensor", |call| {
        value(Tensor::from_bytes(Type::U8, call.arg::<String>(0)?.into_bytes())?)
    });
    api.about("The bytes as a U32 tensor, four to a word and padded with zeros.");
    api.function("pack_bytes(text_or_tensor) -> Tensor", pack_bytes);
    api.about("A U32 bitset of `node_count` bits, with those in `ids` set.");
    api.function("pack_nodes([ids], node_count) -> Tensor", pack_nodes);
    api.about("Typed constants and tensors laid out as a C struct, in a U8 tensor.");
    api.function("pack_struct([fields]) -> Tensor", pack_struct);
    api.about("The distance from 1 to the next number of a float type.");
    api.function("epsilon(TYPE) -> float", |call| match call.arg::<Type>(0)?.format() {
        Some(format) => value(0.5f64.powi(format.fraction_bits as i32)),
        None => mistake("only a float type has an epsilon", "give a type such as F32"),
    });
    bind_methods(api);
}

fn bind_methods(api: &mut Api) {
    api.about("The number of its lanes.");
    for usage in ["len(tensor) -> int", "get$len(tensor)"] {
        api.tensor_method(usage, |_, tensor| value(tensor.len() as INT));
    }
    api.about("The type of its lanes.");
    api.tensor_method("element_type(tensor) -> Type", |_, tensor| value(tensor.ty()));
    api.about("Its lanes as plain numbers.");
    api.tensor_method("to_array(tensor) -> Array", |_, tensor| {
        super::bounded::require_room(tensor.len(), size_of::<Dynamic>())?;
        value(tensor.iter().map(plain).collect::<rhai::Array>())
    });
    api.about("The unsigned tensor that has the same bits.");
    api.tensor_method("bits(tensor) -> Tensor", |_, tensor| value(tensor.view(tensor.ty().unsigned())?));
    api.about("The same bytes as a tensor of another type.");
    api.tensor_method("view(tensor, TYPE) -> Tensor", |call, tensor| value(tensor.view(call.arg(1)?)?));
    api.about("A tensor of what the closure gives for each lane.");
    api.tensor_method("map(tensor, TYPE, |x| …) -> Tensor", |call, tensor| {
        value(tabulate(call, call.arg(1)?, tensor.len(), |index| plain(tensor.at(index)))?.shaped(&tensor.shape())?)
    });
    api.about("Each lane converted, as a kernel's `cast` does. What is too large for F8E4M3 becomes NaN.");
    api.tensor_method("cast(tensor, TYPE) -> Tensor", |call, tensor| value(array::cast(&tensor, call.arg(1)?)?));
    api.about("A flat tensor of the lanes in the range. `tensor[a..b]` is the same.");
    api.tensor_method("slice(tensor, a..b) -> Tensor", |call, tensor| {
        value(tensor.slice(within(call.arg(1)?, tensor.len(), "a tensor")?))
    });
    api.overloads(INDEX_GET, "tensor[index]", [vec![TypeId::of::<Tensor>(), ANY]], |call| index(call, &call.arg(0)?));
    api.overloads(INDEX_SET, "", [vec![TypeId::of::<Tensor>(), ANY, ANY]], |_| {
        mistake("a tensor cannot be changed", "change `t.to_array()`, and make a new one with `tensor`")
    });
    api.module.set_iter(TypeId::of::<Tensor>(), |tensor| {
        let tensor = tensor.cast::<Tensor>();
        Box::new((0..tensor.len()).map(move |index| plain(tensor.at(index))))
    });
}

pub(super) fn bind_corpora(api: &mut Api) {
    for corpus in corpus::CORPORA {
        let usage = format!("corpus::{}(shape{})", corpus.name, if corpus.salted { ", salt" } else { "" });
        api.about(format!("{} lanes: {}.", corpus.ty.constant_name(), corpus.about));
        maker(api, &usage, 0, |call, len| Ok(corpus.generate(len, call.optional(1)?.unwrap_or(0))?));
    }
    api.about("F32 values from -1 to 1, from a xorshift generator.");
    maker(api, "corpus::xorshift_f32(shape, seed)", 0, |call, len| {
        Ok(corpus::xorshift_f32(len, call.arg::<INT>(1)? as u64)?)
    });
    api.about(
        "Random bit patterns, so that a float has every exponent equally often. They are fixed as those of `random` \
         are.",
    );
    maker(api, "corpus::patterns(TYPE, shape)", 1, |call, len| {
        Ok(corpus::patterns(call.arg(0)?, len, call.state().rng.bits())?)
    });
    api.about(
        "Edge values, small numbers and bit patterns in a random order, which is fixed as the values of `random` are.",
    );
    maker(api, "corpus::mixed(TYPE, shape)", 1, |call, len| {
        Ok(corpus::edge_heavy(call.arg(0)?, len, &mut Rng::new(call.state().rng.bits()))?)
    });
    api.about("The values of the type at which operations and casts change behaviour.");
    api.function("corpus::edges(TYPE) -> Tensor", |call| value(corpus::edges(call.arg(0)?)?));
    api.about("An array of `count` tensors, whose lanes together hold every combination of the tensor's values.");
    api.function("corpus::combinations(tensor, count) -> Array", |call| {
        let (values, count @ 1..=8): (Tensor, u32) = (call.arg(0)?, call.arg(1)?) else {
            return mistake("the count of operands must be from 1 to 8", "give the operation's own");
        };
        (0..count).map(|position| value(corpus::combinations(&values, count, position)?)).collect()
    });
}

fn tabulate(call: &Call, ty: Type, len: usize, argument: impl Fn(usize) -> Dynamic) -> Outcome<Tensor> {
    let closure: FnPtr = call.arg(2)?;
    let element = |index| -> Outcome<u64> { Ok(call.scalar(ty, &call.invoke(&closure, [argument(index)])?)?.bits) };
    Tensor::try_tabulate(ty, len, element)
}

fn numbered(ty: Type, len: usize, number: impl Fn(usize) -> usize) -> Outcome<Tensor> {
    Tensor::try_tabulate(ty, len, |index| Ok(Scalar::new(ty, Number::Int(number(index) as i128))?.bits))
}

/// The shuffle of Fisher and Yates.
fn permutation(call: &Call, len: usize) -> Outcome<Tensor> {
    let (ty, mut rng): (Type, _) = (call.arg(0)?, Rng::new(call.state().rng.bits()));
    if ty.format().is_some_and(|format| len > 1 + (2 << format.fraction_bits)) {
        return mistake(format!("{ty} cannot hold each whole number below {len}"), "use a wider type");
    }
    Tensor::byte_len(Type::U64, len)?;
    let mut order = Vec::from_iter(0..len);
    (1..len).rev().for_each(|last| order.swap(last, ((u128::from(rng.bits()) * (last as u128 + 1)) >> 64) as usize));
    numbered(ty, len, |index| order[index])
}

/// A range of the `len` lanes of `whole`.
pub(super) fn within(range: Range<INT>, len: usize, whole: &str) -> Outcome<Range<usize>> {
    if range.start < 0 || range.start > range.end || range.end > len as INT {
        return mistake(format!("{range:?} is not a part of {whole} of {len}"), format!("stay within 0..{len}"));
    }
    Ok(range.start as usize..range.end as usize)
}

/// `t[i]`, `t[[row, column]]` or `t[a..b]`.
fn index(call: &Call, tensor: &Tensor) -> Outcome {
    let (given, len) = (&call.args[1], tensor.len());
    if let Ok(index) = given.as_int() {
        return match usize::try_from(index) {
            Ok(index) if index < len => Ok(plain(tensor.at(index))),
            _ => mistake(format!("index {index} is outside a tensor of {len}"), format!("stay within 0..{len}")),
        };
    } else if let Some(range) = Range::<INT>::from_script(given) {
        // Rhai ends `a..` at its greatest integer.
        let end = if range.end == INT::MAX { len as INT } else { range.end };
        return value(tensor.slice(within(range.start..end, len, "a tensor")?));
    } else if given.is::<Lane>() {
        let fix = "declare an `input`, and bind the tensor to it in `launch`";
        return mistake("a tensor lives on the host, so a lane's value cannot index it", fix);
    }
    let shape = tensor.shape();
    let fits = |at: &Vec<usize>| at.len() == shape.len() && at.iter().zip(shape.iter()).all(|(at, extent)| at < extent);
    match Vec::from_script(given).filter(fits) {
        Some(at) => Ok(plain(tensor.at(at.iter().zip(shape.iter()).fold(0, |lane, (at, extent)| lane * extent + at)))),
        None => mistake(
            format!("{} is no index of a tensor of the shape {shape}", describe(given)),
            "write `t[i]`, `t[[row, column]]` or `t[a..b]`; for a tensor of indices, write `take(t, indices)`",
        ),
    }
}

fn from_bits(call: &Call) -> Outcome {
    let (ty, patterns): (Type, Vec<INT>) = (call.arg(0)?, call.arg(1)?);
    let bits = |index: usize| match patterns[index] as u64 {
        bits if bits <= ty.mask() => Ok(bits),
        _ => Err(DataError::DoesNotFit { value: Number::Int(patterns[index].into()), ty: ty.unsigned() }),
    };
    value(Tensor::try_tabulate(ty, patterns.len(), bits)?)
}

fn random(call: &Call, len: usize) -> Outcome<Tensor> {
    let (ty, low, high): (Type, Number, Number) = (call.arg(0)?, call.arg(2)?, call.arg(3)?);
    if !(low.to_f64() <= high.to_f64() && low.to_f64().is_finite() && high.to_f64().is_finite()) {
        let fix = "give finite bounds, the lower one first";
        return mistake(format!("there are no random values from {low} to {high}"), fix);
    }
    Ok(call.state().rng.tensor(ty, len, low, high)?)
}

fn pack_bytes(call: &Call) -> Outcome {
    let mut bytes = match String::from_script(&call.args[0]) {
        Some(text) => text.into_bytes(),
        None => call.arg::<Tensor>(0)?.bytes().to_vec(),
    };
    bytes.resize(bytes.len().next_multiple_of(4).max(4), 0);
    value(Tensor::from_bytes(Type::U32, bytes)?)
}

fn pack_nodes(call: &Call) -> Outcome {
    let count: usize = call.arg(1)?;
    let mut bytes = vec![0u8; Tensor::byte_len(Type::U32, count.div_ceil(32).max(1))?];
    for id in call.arg::<Vec<usize>>(0)? {
        if id >= count {
            return mistake(format!("there is no node {id} among {count}"), "number the nodes from 0");
        }
        bytes[id / 8] |= 1 << (id % 8);
    }
    value(Tensor::from_bytes(Type::U32, bytes)?)
}

/// Lays the fields out as C does.
fn pack_struct(call: &Call) -> Outcome {
    let (mut bytes, mut widest) = (Vec::new(), 1);
    for field in call.arg::<Vec<Dynamic>>(0)? {
        let field = match field.read_lock::<Lane>().map(|lane| lane.operand) {
            Some(Operand::Const(Scalar { ty, bits })) => {
                Tensor::from_bits(if ty == Type::Bool { Type::U8 } else { ty }, &[bits])?
            }
            _ if field.is::<Tensor>() => field.clone_cast(),
            _ => {
                let fix = "write `f32(0.5)` or `i32(7)`, or a tensor for an array";
                return mistake("a struct's field needs a type", fix);
            }
        };
        Tensor::byte_len(Type::U8, bytes.len() + field.bytes().len())?;
        widest = widest.max(field.ty().size());
        bytes.resize(bytes.len().next_multiple_of(field.ty().size()), 0);
        bytes.extend_from_slice(field.bytes());
    }
    bytes.resize(bytes.len().next_multiple_of(widest), 0);
    value(Tensor::from_bytes(Type::U8, bytes)?)
}
