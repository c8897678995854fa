//! `pointer_into`, `tensor_map`, `texture` and `surface`: a buffer, with the way in which the kernel refers to it.

use crate::{
    data::{
        Descriptor, Extents, Type,
        descriptor::{Addressing, Image, ImageUsage, MapAxis, MapType, Sampler, TensorMap, Traversal},
    },
    ir::{Memory, Param, Role},
    script::{
        call::{Api, Call, Options, Outcome, mistake, value},
        convert::{FromScript, from_script, one_of},
        recording::Array,
    },
};
use itertools::izip;
use rhai::{Dynamic, INT, Map};
use strum::VariantNames;

const MAP_OPTIONS: [&str; 10] =
    ["box", "shape", "strides", "steps", "swizzle", "fill", "type", "pixels", "lower", "upper"];
const TEXTURE_OPTIONS: [&str; 6] = ["shape", "channels", "filter", "address", "normalized", "read"];

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(in crate::script) enum Form {
    /// With the index of the element.
    PointerInto(usize),
    TensorMap,
    Texture,
    Surface,
}

/// What the four functions give for a launch. The type and the shape of its buffer may not be known yet.
#[derive(Clone)]
pub(in crate::script) struct Described {
    pub form: Form,
    pub buffer: Dynamic,
    options: Map,
}

from_script! {
    Described, "what `pointer_into`, `tensor_map`, `texture` or `surface` gives";
    MapType, one_of(MapType::VARIANTS), |given| String::from_script(given)?.parse().ok();
    Addressing, one_of(Addressing::VARIANTS), |given| String::from_script(given)?.parse().ok();
    i32, "a whole number of 32 bits", |given| INT::from_script(given)?.try_into().ok();
}

pub(super) fn bind(api: &mut Api) {
    api.about(
        "For a CUDA or PTX kernel: a pointer to the element `index` of a buffer, as `in + RADIUS` is in C++. The buffer is a \
         tensor, an `empty` or an `alias`, or else a declaration in a kernel's closure.",
    );
    api.function("pointer_into(buffer, index) -> Descriptor", |call| describe(call, Form::PointerInto(call.arg(1)?)));
    api.about(
        "A `CUtensorMap` over a buffer, which is a tensor, an `empty` or another buffer's name, or else a declaration in a \
         kernel's closure. Lists count elements, outermost first. Options: `box`, `shape` and `strides` (the buffer's own \
         by default), `steps`, `swizzle` (0, 32, 64 or 128 bytes), `fill` (\"zero\" or \"nan\"), and `type` (such as \
         \"tf32\"). For im2col, `box` is `[channels]`, and `pixels`, `lower` and `upper` give the rest.",
    );
    api.function("tensor_map(buffer, #{ box: [extents] }) -> Descriptor", |call| describe(call, Form::TensorMap));
    api.about(
        "A `cudaTextureObject_t` over a buffer of one to three axes, given as for `tensor_map`. Options: `shape`, \
         `channels` (1, 2 or 4, which lie along a last axis), `filter` (\"point\" or \"linear\"), `address` (\"clamp\", \
         \"border\", \"wrap\" or \"mirror\"), `normalized` (coordinates from 0 to 1), and `read` (\"element\" or \
         \"fraction\"). With one axis and none of the last four, it is linear memory, for `tex1Dfetch`.",
    );
    api.function("texture(buffer, options?) -> Descriptor", |call| describe(call, Form::Texture));
    api.about("A `cudaSurfaceObject_t` over a buffer, with the options `shape` and `channels` of `texture`.");
    api.function("surface(buffer, options?) -> Descriptor", |call| describe(call, Form::Surface));
}

fn describe(call: &Call, form: Form) -> Outcome {
    let options = if let Form::PointerInto(_) = form { None } else { call.optional(1)? };
    let described = Described { form, buffer: call.arg(0)?, options: options.unwrap_or_default() };
    described.options(call)?;
    let Some(array) = Array::from_script(&described.buffer) else { return value(described) };
    let declares_only = call.declaring()?.declares_only;
    let (Memory::Buffer(index), true) = (array.memory, declares_only) else {
        return mistake(format!("only a CUDA or PTX kernel takes a `{form}`"), "use the buffer itself");
    };
    let param = call.declaring()?.builder.program().signature.params.get(index).cloned();
    let Some(param) = param.filter(|it| it.role != Role::Scalar) else {
        return mistake("this buffer belongs to another kernel", "declare it in this closure");
    };
    let descriptor = described.descriptor(call, &param)?;
    call.declaring()?.descriptors.insert(index, descriptor);
    Ok(Dynamic::UNIT)
}

impl Described {
    fn options<'c>(&self, call: &'c Call) -> Outcome<Options<'c>> {
        let known = match self.form {
            Form::PointerInto(_) => &[][..],
            Form::TensorMap => &MAP_OPTIONS,
            Form::Texture => &TEXTURE_OPTIONS,
            Form::Surface => &TEXTURE_OPTIONS[..2],
        };
        call.known_options(self.options.clone(), known)
    }

    /// For the buffer of this parameter.
    pub fn descriptor(&self, call: &Call, param: &Param) -> Outcome<Descriptor> {
        self.require_valid(self.unchecked(call, param)?, param)
    }

    /// The same, whether or not a GPU would take it.
    pub fn unchecked(&self, call: &Call, param: &Param) -> Outcome<Descriptor> {
        let options = &self.options(call)?;
        let shape = options.get("shape")?.or(param.shape.clone()).unwrap_or(param.len.into());
        Ok(match self.form {
            Form::PointerInto(index) if index > param.len => {
                let message =
                    format!("`{}` has {} elements, so no pointer can go {index} into it", param.name, param.len);
                return mistake(message, "give the whole buffer, and count the index in its elements");
            }
            Form::PointerInto(index) => Descriptor::Element { index, size: param.ty.size() },
            Form::TensorMap => Descriptor::TensorMap(tensor_map(options, param.ty, &shape)?.into()),
            form => Descriptor::Image(image(options, form, param.ty, &shape)?.into()),
        })
    }

    pub fn require_valid(&self, descriptor: Descriptor, param: &Param) -> Outcome<Descriptor> {
        let flaw = match &descriptor {
            Descriptor::Address | Descriptor::Element { .. } => None,
            Descriptor::TensorMap(map) => map.flaw(),
            Descriptor::Image(image) if image.bytes() > param.bytes() => {
                Some("its shape is larger than its buffer".into())
            }
            Descriptor::Image(image) => image.flaw(),
        };
        let Some(flaw) = flaw else { return Ok(descriptor) };
        mistake(
            format!("no GPU takes this `{}` for `{}`: {flaw}", self.form, param.name),
            "change its options, or pad the buffer",
        )
    }
}

/// Whether the option is the second of two words.
fn is_second(options: &Options, key: &str, words: [&str; 2]) -> Outcome<bool> {
    match options.get::<String>(key)? {
        Some(word) if !words.contains(&word.as_str()) => {
            mistake(format!("`{key}` cannot be \"{word}\""), format!("give it {}", one_of(&words)))
        }
        word => Ok(word.as_deref() == Some(words[1])),
    }
}

fn tensor_map(options: &Options, ty: Type, shape: &Extents) -> Outcome<TensorMap> {
    let (element, pixels) = (options.get("type")?.unwrap_or(MapType::of(ty)), options.get("pixels")?);
    let (rank, spatial) = (shape.len(), shape.len().saturating_sub(2));
    let dense = (1..=rank).map(|axis| shape[axis..].iter().product());
    let mut extents: Vec<u32> = list(options, "box", if pixels.is_some() { 1 } else { rank }, None)?;
    extents.resize(rank, 1);
    let strides: Vec<usize> = list(options, "strides", rank, Some(dense.collect()))?;
    let axes = izip!(shape.iter().rev(), strides, extents, list(options, "steps", rank, Some(vec![1; rank]))?);
    let axes = axes.map(|(&extent, stride, box_extent, step)| MapAxis {
        extent: extent as u64,
        stride: stride.saturating_mul(element.size()) as u64,
        box_extent,
        step,
    });
    let [lower, upper] = ["lower", "upper"].map(|key| list(options, key, spatial, Some(vec![0; spatial])));
    let corners = Vec::from_iter(lower?.into_iter().zip(upper?).map(<[i32; 2]>::from));
    let traversal = match pixels {
        Some(pixels) => Traversal::Im2col { pixels, corners },
        None if corners.iter().any(|it| *it != [0; 2]) => {
            return mistake("only im2col has corners", "give it `pixels` too");
        }
        None => Traversal::Tiled,
    };
    let (swizzle, fills_nan) = (options.get("swizzle")?.unwrap_or(0), is_second(options, "fill", ["zero", "nan"])?);
    Ok(TensorMap { element, axes: axes.collect(), traversal, swizzle, fills_nan })
}

/// From the innermost axis on.
fn list<T: FromScript>(options: &Options, key: &str, len: usize, default: Option<Vec<T>>) -> Outcome<Vec<T>> {
    match options.get(key)?.or(default) {
        Some(items) if items.len() == len => Ok(items.into_iter().rev().collect()),
        _ => mistake(
            format!("the tensor map's `{key}` must be a list of {len}"),
            "give it a number for each axis, outermost first; a flat buffer needs a `shape` too",
        ),
    }
}

fn image(options: &Options, form: Form, ty: Type, shape: &Extents) -> Outcome<Image> {
    let (channels, mut extents) = (options.get("channels")?.unwrap_or(1), Vec::from_iter(shape.iter().rev().copied()));
    if channels > 1 && extents.drain(..extents.len().min(1)).ne([channels]) {
        return mistake(
            format!("the last axis of {shape} is not the {channels} channels"),
            "give the image a `shape` that ends in them",
        );
    }
    let sampler = Sampler {
        addressing: options.get("address")?.unwrap_or_default(),
        is_linear: is_second(options, "filter", ["point", "linear"])?,
        is_normalized: options.get("normalized")?.unwrap_or(false),
        reads_fractions: is_second(options, "read", ["element", "fraction"])?,
    };
    let is_given = |key: &&str| matches!(options.get::<Dynamic>(key), Ok(Some(_)));
    let usage = match form {
        Form::Surface => ImageUsage::Surface,
        _ if extents.len() == 1 && !TEXTURE_OPTIONS[2..].iter().any(is_given) => ImageUsage::Fetched,
        _ => ImageUsage::Sampled(sampler),
    };
    Ok(Image { ty, channels, extents, usage })
}
