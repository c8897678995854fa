//! Reads textures, and reads and writes surfaces. Each texel is checked as an access to the image's buffer.

use super::{Machine, undefined::Taint};
use crate::{
    data::descriptor::{ImageUsage, Sampler},
    finding::{Cause, Direction, Usage, Violation},
    lanes::{Active, Mask, Space},
    ptx::emulator::{
        BoundImage,
        code::{Address, ImageAccess, ImageAccessKind, Outside, Reg, Transfer},
        sampling,
    },
    sanitize::{Fault, Strength},
};

const STAGED: Reg = Reg::staging(0);

fn global(size: usize) -> Transfer {
    Transfer::plain(Address::new(STAGED, 0, Some(Space::Global)), size)
}

impl Machine<'_> {
    pub(super) fn image(&mut self, access: &ImageAccess, active: &Active) -> Result<(), Fault> {
        access
            .coordinates
            .iter()
            .chain([&access.handle])
            .for_each(|&it| self.require_defined(it, active, Usage::Address));
        for (handle, lanes) in self.registers.by_value(access.handle, active) {
            let (active, rank) = (&Active::new(lanes), access.coordinates.len());
            let invalid = |why: &str| Err(self.fault(active.span.start, Violation::InvalidImage(why.into())));
            let Some(bound @ BoundImage { image, .. }) = self.run.device.images.get(&handle) else {
                return invalid("uses a handle that is no texture or surface");
            };
            let is_float = image.ty.is_float()
                || matches!(image.usage, ImageUsage::Sampled(Sampler { reads_fractions: true, .. }));
            match (access.kind, image.usage) {
                _ if rank != image.extents.len() => {
                    return invalid(&format!("gives {rank} coordinates for an image of {} axes", image.extents.len()));
                }
                (ImageAccessKind::Surface { direction, size, outside }, ImageUsage::Surface) => {
                    self.reach_surface(access, bound, (direction, size, outside), active)?
                }
                (ImageAccessKind::Surface { .. }, _) | (_, ImageUsage::Surface) => {
                    return invalid("takes a texture for a surface, or the reverse");
                }
                (ImageAccessKind::Texture { gives_floats, .. }, _) if gives_floats != is_float => {
                    return invalid("reads floats from a texture of integers, or the reverse");
                }
                (ImageAccessKind::Texture { has_float_coordinates: true, .. }, ImageUsage::Sampled(sampler)) => {
                    self.sample(access, bound, Some(sampler), active)?
                }
                (ImageAccessKind::Texture { has_float_coordinates: false, .. }, ImageUsage::Fetched) => {
                    self.sample(access, bound, None, active)?
                }
                _ => return invalid("fetches by index from a sampled texture, or samples linear memory"),
            }
        }
        Ok(())
    }

    /// Without a sampler, it fetches by index.
    fn sample(
        &mut self,
        access: &ImageAccess,
        &BoundImage { ref image, start, pitch }: &BoundImage,
        sampler: Option<Sampler>,
        active: &Active,
    ) -> Result<(), Fault> {
        if sampler.is_some_and(|it| sampling::lacks(image, it)) {
            return Err(Fault::new(
                Cause::NotEmulated("a linear filter over three axes, or over F16 or I8".into()),
                self.site,
            ));
        }
        let mut corners: [Vec<(usize, (usize, i64))>; 4] = Default::default();
        for lane in active.lanes() {
            let point = [0, 1, 2]
                .map(|axis| access.coordinates.get(axis).map_or(0, |&it| self.registers.values(it)[lane] as u32));
            let by_index = [Some((point[0] as usize, 1)).filter(|it| it.0 < image.extents[0]), None, None, None];
            let texels = sampler.map_or(by_index, |it| sampling::texels(image, it, point.map(f32::from_bits)));
            corners.iter_mut().zip(texels).for_each(|(all, texel)| all.extend(texel.map(|it| (lane, it))));
        }
        let sampler = sampler.unwrap_or_default();
        let transfer = Transfer { strength: Strength::NonCoherent, ..global(image.ty.size()) };
        for (channel, &target) in access.values.iter().enumerate() {
            let (mut bits, mut sums, mut taints) = (vec![0; active.span.end], vec![0.0; active.span.end], Vec::new());
            for texels in corners.iter().filter(|it| channel < image.channels && !it.is_empty()) {
                let lanes = Active::new(texels.iter().map(|it| it.0).collect());
                for &(lane, (texel, _)) in texels {
                    let (row, column) = (texel / image.extents[0], texel % image.extents[0]);
                    self.addresses[lane] =
                        start + row as u64 * pitch + ((column * image.channels + channel) * image.ty.size()) as u64;
                }
                self.load_at_addresses(&transfer, &[STAGED], &lanes)?;
                taints.extend(
                    self.registers.taints(STAGED, &lanes).into_iter().map(|(lane, it)| (lane, Taint::spread(it))),
                );
                for &(lane, (_, weight)) in texels {
                    let texel = self.registers.values(STAGED)[lane];
                    bits[lane] = sampling::widen(image.ty, sampler, texel);
                    sums[lane] += weight as f64 * sampling::number(image.ty, texel);
                }
            }
            self.registers.fill(target, active, |lane| {
                if sampler.is_linear { sampling::filtered(image.ty, sums[lane]) } else { bits[lane] }
            });
            self.registers.set_taints(target, taints);
        }
        Ok(())
    }

    fn reach_surface(
        &mut self,
        access: &ImageAccess,
        &BoundImage { ref image, start, .. }: &BoundImage,
        (direction, size, outside): (Direction, usize, Outside),
        active: &Active,
    ) -> Result<(), Fault> {
        let (mut within, row) = (Mask::NONE, image.row_bytes());
        for lane in active.lanes() {
            let (mut offset, mut is_within) = (0, true);
            for (axis, &coordinate) in access.coordinates.iter().enumerate().rev() {
                let (extent, len) =
                    if axis == 0 { (row, size * access.values.len()) } else { (image.extents[axis], 1) };
                let given = i64::from(self.registers.values(coordinate)[lane] as i32);
                let clamped = given.min(extent as i64 - len as i64).max(0);
                (offset, is_within) = (offset * extent as u64 + clamped as u64, is_within && given == clamped);
            }
            self.addresses[lane] = start + offset;
            match outside {
                Outside::Trap if !is_within => return Err(self.fault(lane, Violation::OutsideSurface)),
                Outside::Zero if !is_within => {}
                _ => within.insert(lane),
            }
        }
        if direction == Direction::Write {
            return self.store_at_addresses(&global(size), &access.values, &Active::new(within)).map(drop);
        }
        let outside = Active::new(active.mask - within);
        access
            .values
            .iter()
            .filter(|_| !outside.is_empty())
            .for_each(|&target| self.registers.fill(target, &outside, |_| 0));
        self.load_at_addresses(&global(size), &access.values, &Active::new(within))
    }
}
