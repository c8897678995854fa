//! The runtime's arrays, textures and surfaces.

use super::{Pointer, Session};
use crate::{
    data::{
        Class as Numbers, Type,
        descriptor::{Addressing, Image, ImageUsage, Sampler},
    },
    ptx::emulator::BoundImage,
    standin::{
        error::{Error, Result, Status, require},
        gpu::{Class, Handle},
    },
};
use bytemuck::{Pod, Zeroable};
use itertools::Itertools;

const FOR_SURFACES: u32 = 2;

/// Its handle is the address of its texels, which lie row after row.
pub(super) struct Array {
    pub image: Image,
    format: Format,
    extent: [u64; 3],
    flags: u32,
}

/// A `cudaChannelFormatDesc`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Format {
    bits: [u32; 4],
    kind: u32,
}

/// A `cudaResourceDesc`. Only those of memory have the fields after the address.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Resource {
    kind: u32,
    _padding: u32,
    address: u64,
    format: Format,
    _more_padding: u32,
    /// Bytes, or a width, a height and a pitch.
    sizes: [u64; 3],
}

/// The start of a `cudaTextureDesc`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sampling {
    addressing: [u32; 3],
    is_linear: u32,
    reads_fractions: u32,
    is_srgb: u32,
    border: [u32; 4],
    is_normalized: u32,
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        // A struct of this size is returned through a pointer that comes first.
        "cudaCreateChannelDesc" (out: Pointer<Format>, x: u32, y: u32, z: u32, w: u32, kind: u32) => {
            s.result = Some(out.0);
            s.put(out, Format { bits: [x, y, z, w], kind })
        },
        "cudaMallocArray" (out: Pointer<Handle>, format: Pointer<Format>, width: u64, height: u64, flags: u32) => {
            s.create_array(out, format, [width, height, 0], flags)
        },
        "cudaMalloc3DArray" (out: Pointer<Handle>, format: Pointer<Format>, flags: u32) => s.create_array(out, format, s.on_stack(0), flags),
        "cudaFreeArray" (array: Handle) => s.free(array, &[Class::Array]).map(|()| drop(s.arrays.remove(&array))),
        "cudaGetChannelDesc" (out: Pointer<Format>, array: Handle) => s.put(out, s.array(array)?.format),
        "cudaArrayGetInfo" (format: Pointer<Format>, extent: Pointer<[u64; 3]>, flags: Pointer<u32>, array: Handle) => {
            s.put_if_wanted(format, s.array(array)?.format)?;
            s.put_if_wanted(extent, s.array(array)?.extent)?;
            s.put_if_wanted(flags, s.array(array)?.flags)
        },
        "cudaCreateTextureObject" (out: Pointer<u64>, resource: Pointer<Resource>, sampling: Pointer<Sampling>, view: u64) => {
            if view != 0 {
                return Err(Error::lacking("views of a texture's resource"));
            }
            let (resource, sampling) = (s.get(resource)?, s.get(sampling)?);
            let mut bound = s.image_of(resource)?;
            bound.image.usage = match bound.image.usage {
                ImageUsage::Fetched if sampling.reads_fractions != 0 && !bound.image.ty.is_float() => {
                    return Err(Error::lacking("textures over linear memory that are read as fractions"));
                }
                ImageUsage::Fetched => ImageUsage::Fetched,
                _ => ImageUsage::Sampled(sampler(sampling, &bound.image)?),
            };
            require(bound.image.flaw().is_none(), Status::InvalidValue)?;
            let handle = s.gpu.device.bind(bound);
            s.put(out, handle)
        },
        "cudaCreateSurfaceObject" (out: Pointer<u64>, resource: Pointer<Resource>) => {
            let resource = s.get(resource)?;
            require(resource.kind == 0, Status::InvalidValue)?;
            let bound = s.image_of(resource)?;
            let handle = s.gpu.device.bind(bound);
            s.put(out, handle)
        },
        "cudaDestroyTextureObject" | "cudaDestroySurfaceObject" (handle: u64) => {
            require(handle == 0 || s.gpu.device.images.remove(&handle).is_some(), Status::InvalidValue)
        },
    }
}

impl Session<'_> {
    fn array(&self, array: Handle) -> Result<&Array> {
        Ok(self.arrays.get(&array).ok_or(Status::InvalidHandle)?)
    }

    fn create_array(&mut self, out: Pointer<Handle>, format: Pointer<Format>, extent: [u64; 3], flags: u32) -> Result {
        if flags & !FOR_SURFACES != 0 {
            return Err(Error::lacking("arrays that are layered, cubemaps, sparse, or for gathering"));
        }
        let (format, extents) =
            (self.get(format)?, extent.iter().take_while(|&&it| it > 0).map(|&it| it as usize).collect());
        let image = image(format, extents, ImageUsage::Surface)?;
        self.allocate(out, Class::Array, image.bytes(), flags)?;
        let handle = self.get(out)?;
        self.arrays.insert(handle, Array { image, format, extent, flags });
        Ok(())
    }

    fn image_of(&self, Resource { kind, address: start, format, sizes, .. }: Resource) -> Result<BoundImage> {
        let [width, height, pitch] = sizes.map(|it| it as usize);
        let (image, pitch) = match kind {
            0 => (self.array(start)?.image.clone(), None),
            2 => (
                image(
                    format,
                    vec![width / (format.bits.iter().map(|&it| it as usize).sum::<usize>() / 8).max(1)],
                    ImageUsage::Fetched,
                )?,
                None,
            ),
            3 => (image(format, vec![width, height], ImageUsage::Surface)?, Some(pitch)),
            _ => return Err(Error::lacking("mipmapped textures")),
        };
        require(self.gpu.memory.holding(start).is_some(), Status::InvalidValue)?;
        Ok(BoundImage { pitch: pitch.unwrap_or(image.row_bytes()) as u64, image, start })
    }
}

fn image(Format { bits, kind }: Format, extents: Vec<usize>, usage: ImageUsage) -> Result<Image> {
    let numbers = [Numbers::Signed, Numbers::Unsigned, Numbers::Float].get(kind as usize).copied();
    let numbers = numbers.ok_or_else(|| Error::lacking("arrays of compressed or packed texels"))?;
    let channels = bits.iter().take_while(|&&it| it == bits[0]).count();
    let types = [Type::I8, Type::U8, Type::I16, Type::U16, Type::I32, Type::U32, Type::F16, Type::F32];
    let ty = types.into_iter().find(|ty| ty.class() == numbers && ty.size() * 8 == bits[0] as usize);
    let ty = ty.filter(|_| bits[channels..].iter().all(|&it| it == 0)).ok_or(Status::InvalidChannelDescriptor)?;
    Ok(Some(Image { ty, channels, extents, usage })
        .filter(|image| image.flaw().is_none())
        .ok_or(Status::InvalidValue)?)
}

fn sampler(sampling: Sampling, image: &Image) -> Result<Sampler> {
    let is_normalized = sampling.is_normalized != 0;
    let modes = sampling.addressing[..image.extents.len()].iter().map(|mode| match (mode, is_normalized) {
        (0, true) => Addressing::Wrap,
        (2, true) => Addressing::Mirror,
        (3, _) => Addressing::Border,
        _ => Addressing::Clamp,
    });
    let addressing = modes
        .dedup()
        .exactly_one()
        .ok()
        .filter(|&it| sampling.is_srgb == 0 && (it != Addressing::Border || sampling.border == [0; 4]));
    let addressing = addressing.ok_or_else(|| {
        Error::lacking("textures with sRGB, a coloured border, or axes that are addressed in different ways")
    })?;
    let reads_fractions = sampling.reads_fractions != 0 && !image.ty.is_float();
    Ok(Sampler { addressing, is_linear: sampling.is_linear != 0, is_normalized, reads_fractions })
}
