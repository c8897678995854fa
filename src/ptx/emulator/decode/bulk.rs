//! Bulk copies, changes to tensor maps, and asynchronous stores to another workgroup.

use super::{
    Decoded, Decoder, Modifiers, Refusal,
    memory::{scope, without_hints},
};
use crate::{
    lanes::Space,
    ptx::{
        Instruction, Operand,
        emulator::{
            code::{Address, Atomic, Bulk, BulkCopy, Ends, Op, RemoteStore, Transfer},
            semantics::{Operator, Update},
            tensor_map::Field,
        },
        isa::{Effect, Modifier as M, Opcode, Type},
    },
    sanitize::{Proxy, Scope, Strength},
};

const RANKS: [(M, usize); 5] = [(M::Dim1d, 1), (M::Dim2d, 2), (M::Dim3d, 3), (M::Dim4d, 4), (M::Dim5d, 5)];
const FIELDS: [(M, Field); 11] = [
    (M::GlobalAddress, Field::Address),
    (M::GlobalStride, Field::Stride),
    (M::GlobalDim, Field::Extent),
    (M::BoxDim, Field::BoxExtent),
    (M::ElementStride, Field::Step),
    (M::Rank, Field::Rank),
    (M::Elemtype, Field::Element),
    (M::InterleaveLayout, Field::Interleave),
    (M::SwizzleMode, Field::Swizzle),
    (M::SwizzleAtomicity, Field::SwizzleAtomicity),
    (M::FillMode, Field::Fill),
];

impl Decoder<'_> {
    pub(super) fn bulk(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        self.program.has_ranks = true;
        if instruction.opcode == Opcode::Tensormap {
            return self.change_tensor_map(instruction, form);
        }
        form.require(M::Async).and(form.require(M::Bulk))?;
        let bulk = match form.one_of(&[M::CommitGroup, M::WaitGroup]) {
            Some(M::CommitGroup) => Bulk::Commit,
            Some(_) => Bulk::Wait { spared: instruction.operand(0)?.integer()? as u64, only_reads: form.has(M::Read) },
            None => Bulk::Copy(self.bulk_copy(instruction, form)?.into()),
        };
        self.emit(Op::Bulk(bulk));
        Ok(())
    }

    fn bulk_copy(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded<BulkCopy> {
        let mut operands = without_hints(instruction, form).iter();
        let mut next = || operands.next().ok_or(Refusal::Operands);
        let (to, from, spaces) = (next()?, next()?, [form.space(), form.space()]);
        let (is_load, reduces) =
            (form.choose(&[(M::MbarrierCompleteTxBytes, true), (M::BulkGroup, false)])?, form.has(M::Reduce));
        let size = (!form.has(M::Tensor)).then(|| self.source(next()?, Type::U32)).transpose()?;
        let mbarrier = is_load.then(|| self.address(next()?, Some(Space::Shared))).transpose()?;
        let ends = if let Some(size) = size {
            form.has(M::Noftz);
            let from = Address { is_cluster_wide: false, ..self.address(from, spaces[1])? };
            Ends::Linear {
                to: self.address(to, spaces[0])?,
                from,
                size,
                reduction: reduces.then(|| Update::new(form)).transpose()?,
            }
        } else {
            let (shared, tensor) = if is_load { (to, from) } else { (from, to) };
            let (rank, (map, coordinates)) = (form.choose(&RANKS)?, self.coordinates(tensor, Type::S32)?);
            let im2col_offsets = match form.one_of(&[M::Tile, M::Im2col, M::Im2colNoOffs]) {
                _ if coordinates.len() != rank => return Err(Refusal::Invalid(format!("it needs {rank} coordinates"))),
                Some(M::Im2col) => Some(self.sources(next()?, Type::U16, rank.saturating_sub(2))?),
                Some(M::Im2colNoOffs) => Some(Vec::new()),
                _ => None,
            };
            let (shared, map) =
                (self.address(shared, Some(Space::Shared))?, Address::new(self.source(map, Type::U64)?, 0, None));
            Ends::Tensor {
                shared,
                map,
                coordinates,
                im2col_offsets,
                reduction: reduces.then(|| Operator::new(form)).transpose()?,
            }
        };
        let multicast = form.has(M::MulticastCluster).then(|| self.source(next()?, Type::U16)).transpose()?;
        Ok(BulkCopy { ends, mbarrier, multicast })
    }

    fn change_tensor_map(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        let map = self.address(instruction.operand(0)?, form.space())?;
        if form.has(M::CpFenceproxy) {
            let from = self.address(instruction.operand(1)?, form.space())?;
            self.emit(Op::Bulk(Bulk::CopyMap { to: map, from }));
            self.emit(Op::ProxyFence(Proxy::TensorMapRelease));
        } else {
            let (axis, value) = match &instruction.operands[1..] {
                [axis, value] => (axis.integer()? as usize, value),
                _ => (0, instruction.operand(1)?),
            };
            let (bytes, value) = (form.choose(&FIELDS)?.bytes(axis), self.source(value, Type::B64)?);
            let address = Address { offset: map.offset.wrapping_add(bytes.start as i64), ..map };
            self.emit(Op::Store(Transfer::plain(address, bytes.len()), vec![value]));
        }
        form.rest();
        Ok(())
    }

    /// `st.async` and `red.async`, in the forms that an mbarrier tracks.
    pub(super) fn remote_store(&mut self, instruction: &Instruction, form: &mut Modifiers) -> Decoded {
        form.require(M::MbarrierCompleteTxBytes)?;
        form.one_of(&[M::Weak, M::Relaxed]);
        let ([to, value, mbarrier], space, _): (&[Operand; 3], _, _) =
            (instruction.operands[..].try_into().map_err(|_| Refusal::Operands)?, form.space(), scope(form));
        let update = (instruction.effect == Effect::Atomic).then(|| Update::new(form)).transpose()?;
        let (count, ty) = (form.vector_len(), update.map_or_else(|| form.ty(), |it| Ok(it.ty))?);
        let (to, values) = (self.address(to, space)?, self.sources(value, ty, count)?);
        let plain = Transfer::plain(to, ty.size());
        let write = match update {
            None => Op::Store(Transfer { strength: Strength::Async, ..plain }, values),
            Some(update) => {
                let access = Transfer { strength: Strength::Atomic(Scope::Device), ..plain };
                Op::Atomic(Atomic {
                    access,
                    elements: vec![(self.temporary(64), [values[0]; 2])],
                    update,
                    observed: false,
                })
            }
        };
        let store = RemoteStore { write, to, bytes: count * ty.size(), mbarrier: self.address(mbarrier, space)? };
        self.program.has_ranks = true;
        self.emit(Op::RemoteStore(store.into()));
        Ok(())
    }
}
