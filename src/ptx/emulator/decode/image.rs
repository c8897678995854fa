//! `tex`, `suld.b` and `sust.b`, on objects of one to three axes without layers.

use super::{Decoded, Decoder, Modifiers, Refusal, memory::without_hints};
use crate::{
    finding::Direction,
    ptx::{
        Instruction,
        emulator::code::{ImageAccess, ImageAccessKind, Op, Outside},
        isa::{Modifier as M, Opcode, Type},
    },
};

impl Decoder<'_> {
    pub(super) fn image(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let (rank, count, ty) =
            (form.choose(&[(M::Dim1d, 1), (M::Dim2d, 2), (M::Dim3d, 3)])?, form.vector_len(), form.ty()?);
        let [first, second] = without_hints(instruction, form) else { return Err(Refusal::Operands) };
        let is_store = instruction.opcode == Opcode::Sust;
        let (kind, of_coordinates) = match instruction.opcode {
            Opcode::Tex if ty.size() == 4 && count == 4 => {
                form.has(M::Base);
                let of_coordinates = form.ty()?;
                let has_float_coordinates = of_coordinates == Type::F32;
                (ImageAccessKind::Texture { has_float_coordinates, gives_floats: ty == Type::F32 }, of_coordinates)
            }
            Opcode::Suld | Opcode::Sust if form.has(M::B) => {
                let outside =
                    form.choose(&[(M::Trap, Outside::Trap), (M::Clamp, Outside::Clamp), (M::Zero, Outside::Zero)]);
                let direction = if is_store { Direction::Write } else { Direction::Read };
                (
                    ImageAccessKind::Surface { direction, size: ty.size(), outside: outside.unwrap_or(Outside::Trap) },
                    Type::S32,
                )
            }
            _ => return Err(Refusal::Form),
        };
        let (place, values) =
            if is_store { (first, self.sources(second, ty, count)?) } else { (second, self.targets(first, count)?) };
        let (handle, coordinates) = self.coordinates(place, of_coordinates)?;
        let (handle, coordinates) =
            (self.source(handle, Type::U64)?, coordinates.get(..rank).ok_or(Refusal::Operands)?.into());
        self.emit(Op::Image(ImageAccess { kind, handle, coordinates, values }.into()));
        Ok(())
    }
}
