//! Making and reading tensors, and the corpora.

use crate::{
    data::{DataError, Number, Scalar, Tensor, Type, corpus},
    ir::Operand,
    reference::{self, Subnormals},
    script::{
        call::{ANY, Api, Call, INDEX_GET, INDEX_SET, Outcome, mistake, value},
        convert::{FromScript, plain},
        recording::Lane,
    },
};
use rhai::{Dynamic, FnPtr, INT};
use std::{any::TypeId, ops::Range};

pub(super) fn bind(api: &mut Api) {
    api.about("A tensor of these values. A float rounds to nearest, and an integer that does not fit is an error.");
    api.function("tensor(TYPE, [values])", |call| value(call.tensor(call.arg(0)?, &call.arg::<Vec<Dynamic>>(1)?)?));
    api.about("A tensor whose lanes have these bit patterns.");
    api.function("from_bits(TYPE, [patterns])", from_bits);
    api.about("A tensor of zeros.");
    api.function("zeros(TYPE, len)", |call| value(Tensor::tabulate(call.arg(0)?, call.arg(1)?, |_| 0)?));
    api.about("A tensor with one value in every lane.");
    api.function("full(TYPE, len, value)", |call| {
        let scalar = call.scalar(call.arg(0)?, &call.args[2])?;
        value(Tensor::tabulate(scalar.ty, call.arg(1)?, |_| scalar.bits)?)
    });
    api.about("A tensor of 0, 1, 2 and so on.");
    api.function("iota(TYPE, len)", |call| {
        let ty = call.arg(0)?;
        value(Tensor::try_tabulate(ty, call.arg(1)?, |index| {
            Scalar::new(ty, Number::Int(index as i128)).map(|scalar| scalar.bits)
        })?)
    });
    api.about("A tensor whose lane `i` is what the closure gives for `i`.");
    api.function("tabulate(TYPE, len, |i| …)", |call| {
        tabulate(call, call.arg(0)?, call.arg(1)?, |index| (index as INT).into())
    });
    api.about(
        "Uniform values from `low` up to, but not including, `high`. They are fixed by `--seed`, the test's name and \
         the order of the calls.",
    );
    api.function("random(TYPE, len, low, high)", random);
    api.about("The text's UTF-8 as a U8 tensor.");
    // Only a method on strings comes before Rhai's own `bytes`, which counts them.
    api.method::<rhai::ImmutableString>("bytes(text)", |call| {
        value(Tensor::from_bytes(Type::U8, call.arg::<String>(0)?.into_bytes())?)
    });
    api.about("The bytes as a U32 tensor, four to a word and padded with zeros.");
    api.function("pack_bytes(text_or_tensor)", pack_bytes);
    api.about("A U32 bitset of `node_count` bits, with those in `ids` set.");
    api.function("pack_nodes([ids], node_count)", pack_nodes);
    api.about("Typed constants and tensors laid out as a C struct, in a U8 tensor.");
    api.function("pack_struct([fields])", pack_struct);
    api.about("Tensors of one type, joined end to end.");
    api.function("concat([tensors])", concat);
    bind_methods(api);
}

fn bind_methods(api: &mut Api) {
    api.about("The number of its lanes.");
    for usage in ["len(tensor)", "get$len(tensor)"] {
        api.tensor_method(usage, |_, tensor| value(tensor.len() as INT));
    }
    api.about("The type of its lanes.");
    api.tensor_method("element_type(tensor)", |_, tensor| value(tensor.ty()));
    api.about("Its lanes as plain numbers.");
    api.tensor_method("to_array(tensor)", |_, tensor| {
        super::bounded::require_room(tensor.len(), size_of::<Dynamic>())?;
        value(tensor.iter().map(plain).collect::<rhai::Array>())
    });
    api.about("The unsigned tensor that has the same bits.");
    api.tensor_method("bits(tensor)", |_, tensor| value(tensor.view(tensor.ty().unsigned())?));
    api.about("The same bytes as a tensor of another type.");
    api.tensor_method("view(tensor, TYPE)", |call, tensor| value(tensor.view(call.arg(1)?)?));
    api.about("Its lanes in ascending order, with NaNs last.");
    api.tensor_method("sorted(tensor)", |_, tensor| value(tensor.sorted()?));
    api.about("A tensor of what the closure gives for each lane.");
    api.tensor_method("map(tensor, TYPE, |x| …)", |call, tensor| {
        tabulate(call, call.arg(1)?, tensor.len(), |index| plain(tensor.at(index)))
    });
    api.about("Each lane converted, as a kernel's `cast` does.");
    api.tensor_method("cast(tensor, TYPE)", |call, tensor| {
        let to = call.arg(1)?;
        let convert = reference::cast(tensor.ty(), to, Subnormals::Keep);
        let lane = |index| reference::evaluate(&convert, &[super::arithmetic::lane_bits(tensor.at(index))]);
        value(Tensor::tabulate(to, tensor.len(), lane)?)
    });
    api.about("A tensor of the lanes in the range.");
    api.tensor_method("slice(tensor, a..b)", |call, tensor| {
        let (range, len) = (call.arg::<Range<INT>>(1)?, tensor.len());
        if range.start < 0 || range.start > range.end || range.end > len as INT {
            return mistake(format!("{range:?} is not a part of a tensor of {len}"), format!("stay within 0..{len}"));
        }
        value(tensor.slice(range.start as usize..range.end as usize))
    });
    api.overloads(INDEX_GET, "tensor[index]", [vec![TypeId::of::<Tensor>(), ANY]], |call| {
        if call.args[1].is::<Lane>() {
            let fix = "declare an `input`, and bind the tensor to it in `launch`";
            return mistake("a tensor lives on the host, so a lane's value cannot index it", fix);
        }
        let (tensor, index): (Tensor, INT) = (call.arg(0)?, call.convert(&call.args[1], || "an index".into())?);
        let len = tensor.len();
        match usize::try_from(index) {
            Ok(index) if index < len => Ok(plain(tensor.at(index))),
            _ => mistake(format!("index {index} is outside a tensor of {len}"), format!("stay within 0..{len}")),
        }
    });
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
        let usage = format!("corpus::{}(len{})", corpus.name, if corpus.salted { ", salt" } else { "" });
        api.about(format!("{} lanes: {}.", corpus.ty.constant_name(), corpus.about));
        api.function(&usage, |call| value(corpus.generate(call.arg(0)?, call.optional(1)?.unwrap_or(0))?));
    }
    api.about("F32 values from -1 to 1, from a xorshift generator.");
    api.function("corpus::xorshift_f32(len, seed)", |call| {
        value(corpus::xorshift_f32(call.arg(0)?, call.arg::<INT>(1)? as u64)?)
    });
    api.about(
        "Random bit patterns, so that a float has every exponent equally often. They are fixed as those of `random` \
         are.",
    );
    api.function("corpus::patterns(TYPE, len)", |call| {
        value(corpus::patterns(call.arg(0)?, call.arg(1)?, call.state().rng.bits())?)
    });
    api.about("The values of the type at which operations and casts change behaviour.");
    api.function("corpus::edges(TYPE)", |call| value(corpus::edges(call.arg(0)?)?));
    api.about("An array of `count` tensors, whose lanes together hold every combination of the tensor's values.");
    api.function("corpus::combinations(tensor, count)", |call| {
        let (values, count @ 1..=8): (Tensor, u32) = (call.arg(0)?, call.arg(1)?) else {
            return mistake("the count of operands must be from 1 to 8", "give the operation's own");
        };
        (0..count).map(|position| value(corpus::combinations(&values, count, position)?)).collect()
    });
}

fn tabulate(call: &Call, ty: Type, len: usize, argument: impl Fn(usize) -> Dynamic) -> Outcome {
    let closure: FnPtr = call.arg(2)?;
    let element = |index| -> Outcome<u64> { Ok(call.scalar(ty, &call.invoke(&closure, [argument(index)])?)?.bits) };
    value(Tensor::try_tabulate(ty, len, element)?)
}

fn from_bits(call: &Call) -> Outcome {
    let (ty, patterns): (Type, Vec<INT>) = (call.arg(0)?, call.arg(1)?);
    let bits = |index: usize| match patterns[index] as u64 {
        bits if bits <= ty.mask() => Ok(bits),
        _ => Err(DataError::DoesNotFit { value: Number::Int(patterns[index].into()), ty: ty.unsigned() }),
    };
    value(Tensor::try_tabulate(ty, patterns.len(), bits)?)
}

fn random(call: &Call) -> Outcome {
    let (ty, len, low, high): (Type, _, Number, Number) = (call.arg(0)?, call.arg(1)?, call.arg(2)?, call.arg(3)?);
    if !(low.to_f64() <= high.to_f64() && low.to_f64().is_finite() && high.to_f64().is_finite()) {
        let fix = "give finite bounds, the lower one first";
        return mistake(format!("there are no random values from {low} to {high}"), fix);
    }
    value(call.state().rng.tensor(ty, len, low, high)?)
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

fn concat(call: &Call) -> Outcome {
    let tensors: Vec<Tensor> = call.arg(0)?;
    let Some(ty) = tensors.first().map(Tensor::ty).filter(|&ty| tensors.iter().all(|tensor| tensor.ty() == ty)) else {
        let fix = "convert them with `t.cast(TYPE)` or `t.view(TYPE)`";
        return mistake("`concat` joins one or more tensors of one type", fix);
    };
    Tensor::byte_len(ty, tensors.iter().map(Tensor::len).sum())?;
    value(Tensor::from_bytes(ty, tensors.iter().map(|tensor| tensor.bytes().as_slice()).collect::<Vec<_>>().concat())?)
}
