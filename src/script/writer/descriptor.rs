//! The call that makes an inner pointer, a tensor map, a texture or a surface of a buffer.

use super::{entry, list, map, values::quoted};
use crate::data::{
    Descriptor,
    descriptor::{Image, ImageUsage, TensorMap, Traversal},
};

/// `buffer` is the text of its value, or of its declaration.
pub(super) fn around(buffer: String, descriptor: &Descriptor) -> String {
    let (function, options) = match descriptor {
        Descriptor::Address => return buffer,
        Descriptor::Element { index, .. } => return format!("pointer_into({buffer}, {index})"),
        Descriptor::TensorMap(it) => ("tensor_map", map_options(it)),
        Descriptor::Image(it) if it.usage == ImageUsage::Surface => ("surface", image_options(it)),
        Descriptor::Image(it) => ("texture", image_options(it)),
    };
    format!("{function}({buffer}, {})", map(options))
}

fn outermost_first<T: ToString>(option: &str, items: impl DoubleEndedIterator<Item = T>) -> String {
    entry(option, list("[", items.rev().map(|it| it.to_string()).collect(), "]"))
}

fn map_options(map: &TensorMap) -> Vec<String> {
    let (axes, is_tiled) = (|| map.axes.iter(), map.traversal == Traversal::Tiled);
    let mut options = vec![
        entry("type", quoted(&map.element.to_string())),
        outermost_first("shape", axes().map(|it| it.extent)),
        outermost_first("strides", axes().map(|it| it.stride / map.element.size() as u64)),
        outermost_first("box", axes().take(if is_tiled { map.axes.len() } else { 1 }).map(|it| it.box_extent)),
    ];
    options.extend(axes().any(|it| it.step > 1).then(|| outermost_first("steps", axes().map(|it| it.step))));
    options.extend((map.swizzle > 0).then(|| entry("swizzle", map.swizzle)));
    options.extend(map.fills_nan.then(|| entry("fill", quoted("nan"))));
    if let Traversal::Im2col { pixels, corners } = &map.traversal {
        let corner = |option, end: usize| outermost_first(option, corners.iter().map(|it| it[end]));
        options.extend([entry("pixels", pixels), corner("lower", 0), corner("upper", 1)]);
    }
    options
}

fn image_options(image: &Image) -> Vec<String> {
    let channels = Some(image.channels).filter(|&it| it > 1);
    let mut options = vec![outermost_first("shape", channels.iter().chain(&image.extents))];
    options.extend(channels.map(|it| entry("channels", it)));
    if let ImageUsage::Sampled(sampler) = image.usage {
        options.push(entry("address", quoted(&sampler.addressing.to_string())));
        options.extend(sampler.is_linear.then(|| entry("filter", quoted("linear"))));
        options.extend(sampler.is_normalized.then(|| entry("normalized", true)));
        options.extend(sampler.reads_fractions.then(|| entry("read", quoted("fraction"))));
    }
    options
}
