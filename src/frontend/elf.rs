//! The debug information of a program or a shared library.

use gimli::{Dwarf, EndianRcSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol};

/// `None` if the file is not ELF.
pub fn debug_sections(file: &[u8]) -> Option<Dwarf<EndianRcSlice<LittleEndian>>> {
    let file = object::File::parse(file).ok()?;
    let section = |id: SectionId| {
        let bytes = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        bytes.map(|bytes| EndianRcSlice::new(bytes.into(), LittleEndian))
    };
    Dwarf::load(section).ok()
}

/// The address within a shared library that its variable of this name holds.
pub(super) fn pointer_in(library: &[u8], variable: &str) -> Option<u64> {
    let file = object::File::parse(library).ok()?;
    let place = file.symbol_by_name(variable)?.address();
    file.dynamic_relocations()?.find(|(offset, _)| *offset == place).map(|(_, relocation)| relocation.addend() as u64)
}
