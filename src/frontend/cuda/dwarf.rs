//! Reads parameters from DWARF: those of kernels from what `-G` puts into PTX, and those of a launcher from its library.
//!
//! In PTX the sections are written as lists of numbers, so no assembler is needed to get at them.
#![expect(non_upper_case_globals, reason = "DWARF's constants keep the standard's spelling")]

use crate::{
    data::{Class, Type},
    frontend::{CType, Interface, Member, Shape, elf, interface::TypeId, symbols},
};
use gimli::{AttributeValue, DwAte, DwTag, EndianSlice, LittleEndian, Reader, constants::*};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, ops::Range, sync::Arc};

/// Types that nest deeper than this are taken as opaque.
const MAX_DEPTH: usize = 100;
/// A few nested types can have more parts than there is time to list, so only so many are visited for one.
const MAX_PARTS: usize = 4096;
/// NVIDIA's number for the address class.
const LOCAL_SPACE: gimli::DwAddr = gimli::DwAddr(6);
/// Classes that hold nothing but the bits of a short float, from CUDA, PyTorch and CUTLASS.
const SHORT_FLOATS: [(Type, &[&str]); 4] = [
    (Type::F16, &["__half", "__half_raw", "__nv_half", "Half", "half_t"]),
    (Type::BF16, &["__nv_bfloat16", "__nv_bfloat16_raw", "BFloat16", "bfloat16_t"]),
    (Type::F8E4M3, &["__nv_fp8_e4m3", "Float8_e4m3fn", "float_e4m3_t"]),
    (Type::F8E5M2, &["__nv_fp8_e5m2", "Float8_e5m2", "float_e5m2_t"]),
];

/// The parameters of every kernel of a module.
#[derive(Serialize, Deserialize)]
pub(super) struct Interfaces {
    types: Arc<Vec<CType>>,
    kernels: Vec<(String, Vec<Member>)>,
    /// The name and the bytes of each variable in local memory, and of each of their fields and rows.
    pub locals: Vec<(String, usize)>,
}

impl Interfaces {
    /// A kernel of which the DWARF says nothing, or nothing readable, is left out.
    pub fn read(ptx: &str) -> Self {
        let sections = sections(ptx);
        let section = |id: gimli::SectionId| {
            Ok(EndianSlice::new(sections.get(id.name()).map_or(&[][..], Vec::as_slice), LittleEndian))
        };
        let entries = gimli::Dwarf::load(section).and_then(|dwarf| entries(&dwarf)).unwrap_or_default();
        let mut table = Table { entries: &entries, types: Vec::new(), known: FxHashMap::default(), depth: 0 };
        let (wanted, mut kernels) = (symbols::entries(ptx), Vec::new());
        for function in entries.values().filter(|entry| entry.tag == DW_TAG_subprogram) {
            let symbol = function.symbol.as_ref().or(function.name.as_ref());
            if let Some(symbol) = symbol.filter(|symbol| wanted.binary_search(&symbol.as_str()).is_ok()) {
                kernels.push((symbol.clone(), table.parameters(function)));
            }
        }
        kernels.sort_by(|a, b| a.0.cmp(&b.0));
        let mut locals = BTreeSet::new();
        for variable in entries.values().filter(|entry| entry.is_local) {
            let variable = variable.origin.and_then(|offset| entries.get(&offset)).unwrap_or(variable);
            let ty = table.convert(variable.ty);
            table.parts(variable.name.clone().unwrap_or_default(), ty, &mut locals, &mut (0..MAX_PARTS));
        }
        Self { types: table.types.into(), kernels, locals: locals.into_iter().collect() }
    }

    /// Of the function that the variable `pointer` of a shared library points to, under the variable's name. A reference
    /// is taken as the value that it refers to.
    pub fn of_function_in(library: &[u8], pointer: &str) -> Option<Self> {
        let (entries, address) = (entries(&elf::debug_sections(library)?).ok()?, elf::pointer_in(library, pointer)?);
        let function =
            entries.values().find(|entry| entry.tag == DW_TAG_subprogram && entry.address == Some(address))?;
        let mut table = Table { entries: &entries, types: Vec::new(), known: FxHashMap::default(), depth: 0 };
        let mut params = table.parameters(function);
        for param in &mut params {
            if let CType { name, shape: Shape::Pointer { to, .. }, .. } = &table.types[param.ty]
                && name.ends_with('&')
            {
                param.ty = *to;
            }
        }
        Some(Self { types: table.types.into(), kernels: vec![(pointer.into(), params)], locals: Vec::new() })
    }

    pub fn symbols(&self) -> Vec<&str> {
        self.kernels.iter().map(|(symbol, _)| symbol.as_str()).collect()
    }

    pub fn of(&self, symbol: &str) -> Option<Interface> {
        let (_, params) = self.kernels.iter().find(|(known, _)| known == symbol)?;
        Some(Interface { params: params.clone(), types: self.types.clone() })
    }
}

/// The bytes of each section. A label counts as 0: it stands for an address, or for the start of a section.
fn sections(ptx: &str) -> FxHashMap<&str, Vec<u8>> {
    let mut sections = FxHashMap::<&str, Vec<u8>>::default();
    for section in ptx.split(".section").skip(1) {
        let Some((name, body)) = section.split_once('{') else { continue };
        let bytes = sections.entry(name.trim()).or_default();
        for line in body.lines().map(str::trim).take_while(|line| !line.starts_with('}')) {
            let Some((bits, items)) = line.strip_prefix(".b").and_then(|line| line.split_once([' ', '\t'])) else {
                continue;
            };
            let size = bits.parse::<usize>().map_or(0, |bits| bits.min(64) / 8);
            for item in items.split("//").next().unwrap_or_default().split(',') {
                let number = item.rsplit('+').next().and_then(|number| number.trim().parse::<i128>().ok());
                bytes.extend(&number.unwrap_or(0).to_le_bytes()[..size]);
            }
        }
    }
    sections
}

/// What matters here of a debugging information entry.
struct Entry {
    tag: DwTag,
    name: Option<String>,
    /// For an inlined variable, the offset of the entry that has its name and its type.
    origin: Option<usize>,
    symbol: Option<String>,
    /// Of a function's code.
    address: Option<u64>,
    /// The offset of its type's entry.
    ty: Option<usize>,
    size: Option<usize>,
    encoding: Option<DwAte>,
    /// A member's offset, an array's extent, or an enumerator's value.
    number: Option<i64>,
    is_bit_field: bool,
    is_declaration: bool,
    /// It is a variable or a parameter in local memory.
    is_local: bool,
    children: Vec<usize>,
}

type Entries = FxHashMap<usize, Entry>;

/// By their offsets.
fn entries(dwarf: &gimli::Dwarf<impl Reader<Offset = usize>>) -> gimli::Result<Entries> {
    let (mut headers, mut entries) = (dwarf.units(), Entries::default());
    while let Some(header) = headers.next()? {
        let (abbreviations, base) = (dwarf.abbreviations(&header)?, header.offset().0);
        let (mut cursor, mut parents) = (header.entries(&abbreviations), Vec::new());
        while let Some(found) = cursor.next_dfs()? {
            let text =
                |name| Some(dwarf.attr_line_string(found.attr_value(name)?).ok()?.to_string_lossy().ok()?.into_owned());
            let number = |name| match found.attr_value(name)? {
                AttributeValue::Exprloc(code) => match code.operations(header.encoding()).next().ok()?? {
                    gimli::Operation::PlusConstant { value } => Some(value as i64),
                    _ => None,
                },
                AttributeValue::Sdata(value) => Some(value),
                value => value.udata_value().map(|value| value as i64),
            };
            let reference = |name| match found.attr_value(name)? {
                AttributeValue::UnitRef(offset) => Some(base + offset.0),
                AttributeValue::DebugInfoRef(offset) => Some(offset.0),
                _ => None,
            };
            let entry = Entry {
                tag: found.tag(),
                name: text(DW_AT_name).filter(|name| !name.is_empty()),
                symbol: text(DW_AT_MIPS_linkage_name).or_else(|| text(DW_AT_linkage_name)),
                address: if let Some(AttributeValue::Addr(address)) = found.attr_value(DW_AT_low_pc) {
                    Some(address)
                } else {
                    None
                },
                ty: reference(DW_AT_type),
                origin: reference(DW_AT_abstract_origin),
                size: number(DW_AT_byte_size).and_then(|size| size.try_into().ok()),
                encoding: match found.attr_value(DW_AT_encoding) {
                    Some(AttributeValue::Encoding(encoding)) => Some(encoding),
                    _ => None,
                },
                number: [DW_AT_data_member_location, DW_AT_count, DW_AT_const_value]
                    .into_iter()
                    .find_map(number)
                    .or_else(|| number(DW_AT_upper_bound)?.checked_add(1)),
                is_bit_field: found.attr_value(DW_AT_bit_size).is_some(),
                is_declaration: found.attr_value(DW_AT_declaration).is_some(),
                is_local: [DW_TAG_variable, DW_TAG_formal_parameter].contains(&found.tag())
                    && matches!(found.attr_value(DW_AT_address_class), Some(AttributeValue::AddressClass(LOCAL_SPACE))),
                children: Vec::new(),
            };
            let offset = base + found.offset().0;
            parents.truncate(found.depth().max(0) as usize);
            if let Some(parent) = parents.last().and_then(|parent| entries.get_mut(parent)) {
                parent.children.push(offset);
            }
            parents.push(offset);
            entries.insert(offset, entry);
        }
    }
    Ok(entries)
}

/// Turns entries into types, each once.
struct Table<'a> {
    entries: &'a Entries,
    types: Vec<CType>,
    known: FxHashMap<Option<usize>, TypeId>,
    depth: usize,
}

impl<'a> Table<'a> {
    fn children(&self, parent: &'a Entry, tags: &'a [DwTag]) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let entries = self.entries;
        parent.children.iter().filter_map(move |offset| entries.get(offset)).filter(|child| tags.contains(&child.tag))
    }

    /// One with no name is `argN`, and those of a pack are numbered.
    fn parameters(&mut self, function: &'a Entry) -> Vec<Member> {
        let unpacked = |it: &'a Entry| match it.tag {
            DW_TAG_formal_parameter => vec![it],
            _ => self.children(it, &[DW_TAG_formal_parameter]).collect(),
        };
        let all = Vec::from_iter(
            self.children(function, &[DW_TAG_formal_parameter, DW_TAG_GNU_formal_parameter_pack]).flat_map(unpacked),
        );
        let mut params = Vec::new();
        for (index, param) in all.iter().enumerate() {
            let namesakes = |among: &[&Entry]| among.iter().filter(|other| other.name == param.name).count();
            let name = match &param.name {
                None => format!("arg{index}"),
                Some(name) if namesakes(&all) > 1 => format!("{name}{}", namesakes(&all[..index])),
                Some(name) => name.clone(),
            };
            params.push(Member { name, ty: self.convert(param.ty), offset: 0 });
        }
        params
    }

    /// An optimizer may keep only a field or a row of a variable in memory.
    fn parts(&self, name: String, ty: TypeId, found: &mut BTreeSet<(String, usize)>, budget: &mut Range<usize>) {
        match &self.types[ty].shape {
            _ if name.len() > MAX_DEPTH || budget.next().is_none() => {}
            Shape::Array { of, .. } => self.parts(format!("{name}[…]"), *of, found, budget),
            Shape::Struct(members) => {
                members.iter().for_each(|it| self.parts(format!("{name}.{}", it.name), it.ty, found, budget))
            }
            _ => {}
        }
        found.insert((name, self.types[ty].size));
    }

    /// The entry behind any typedefs and qualifiers, and whether `const` was among them.
    fn unqualified(&self, mut offset: Option<usize>) -> (Option<&'a Entry>, bool) {
        let mut is_const = false;
        for _ in 0..MAX_DEPTH {
            match offset.and_then(|offset| self.entries.get(&offset)) {
                Some(entry)
                    if [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type]
                        .contains(&entry.tag) =>
                {
                    (offset, is_const) = (entry.ty, is_const || entry.tag == DW_TAG_const_type);
                }
                Some(entry) if entry.tag == DW_TAG_array_type => {
                    let element = entry.ty.and_then(|offset| self.entries.get(&offset));
                    return (Some(entry), is_const || element.is_some_and(|element| element.tag == DW_TAG_const_type));
                }
                entry => return (entry, is_const),
            }
        }
        (None, is_const)
    }

    fn spelling(&self, offset: Option<usize>, depth: usize) -> String {
        let Some(entry) = offset.and_then(|offset| self.entries.get(&offset)).filter(|_| depth < MAX_DEPTH) else {
            return "void".into();
        };
        let inner = || self.spelling(entry.ty, depth + 1);
        match entry.tag {
            DW_TAG_pointer_type => inner() + "*",
            DW_TAG_reference_type | DW_TAG_rvalue_reference_type => inner() + "&",
            DW_TAG_const_type => match inner() {
                pointer if pointer.ends_with('*') => pointer + " const",
                other => format!("const {other}"),
            },
            DW_TAG_volatile_type | DW_TAG_restrict_type => inner(),
            DW_TAG_array_type => self.extents(entry).iter().fold(inner(), |name, len| format!("{name}[{len}]")),
            DW_TAG_subroutine_type => inner() + "(…)",
            _ => entry.name.as_deref().map_or("struct".into(), symbols::readable),
        }
    }

    fn extents(&self, array: &'a Entry) -> Vec<usize> {
        let extent = |range: &Entry| range.number.and_then(|len| len.try_into().ok()).unwrap_or(0);
        self.children(array, &[DW_TAG_subrange_type]).map(extent).collect()
    }

    fn add(&mut self, name: String, size: usize, shape: Shape) -> TypeId {
        self.types.push(CType { name, size, shape });
        self.types.len() - 1
    }

    fn convert(&mut self, offset: Option<usize>) -> TypeId {
        if let Some(&known) = self.known.get(&offset) {
            return known;
        }
        // It is entered before its parts, which may point back to it.
        let id = self.add(self.spelling(offset, 0), 0, Shape::Opaque);
        self.known.insert(offset, id);
        if let Some(entry) = self.unqualified(offset).0.filter(|_| self.depth < MAX_DEPTH) {
            self.depth += 1;
            (self.types[id].size, self.types[id].shape) = self.shape(entry);
            self.depth -= 1;
        }
        id
    }

    fn shape(&mut self, entry: &'a Entry) -> (usize, Shape) {
        // The compiler gives the names of some types mangled.
        let (size, name) = (entry.size.unwrap_or(0), entry.name.as_deref().map(symbols::readable).unwrap_or_default());
        let shape = match entry.tag {
            DW_TAG_base_type if name == "char" => Shape::Char,
            DW_TAG_base_type => base_type(entry.encoding, size, &name),
            DW_TAG_enumeration_type => {
                let named = |it: &Entry| Some((last_word(&symbols::readable(it.name.as_ref()?)).into(), it.number?));
                Shape::Enum(self.children(entry, &[DW_TAG_enumerator]).filter_map(named).collect())
            }
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                return match self.unqualified(entry.ty) {
                    (Some(to), _) if to.tag == DW_TAG_subroutine_type => {
                        (8, Shape::Unsupported("a function pointer".into()))
                    }
                    (_, is_const) => (8, Shape::Pointer { to: self.convert(entry.ty), is_const }),
                };
            }
            DW_TAG_array_type => {
                let (mut of, extents) = (self.convert(entry.ty), self.extents(entry));
                let array = |of: TypeId, len: usize, types: &[CType]| {
                    (types[of].size.saturating_mul(len), Shape::Array { of, len })
                };
                for &len in extents.iter().skip(1).rev() {
                    let (size, shape) = array(of, len, &self.types);
                    of = self.add(format!("{}[{len}]", self.types[of].name), size, shape);
                }
                return array(of, extents.first().copied().unwrap_or(0), &self.types);
            }
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type if size > 0 && !entry.is_declaration => {
                match SHORT_FLOATS.iter().find(|(ty, names)| size == ty.size() && names.contains(&last_word(&name))) {
                    Some(&(ty, _)) => Shape::Number(ty),
                    None => self.members(entry, 0, &mut (0..MAX_PARTS)).map_or(Shape::Opaque, Shape::Struct),
                }
            }
            _ => Shape::Opaque,
        };
        (size, shape)
    }

    /// `None` if the budget runs out.
    fn members(&mut self, holder: &'a Entry, start: usize, budget: &mut Range<usize>) -> Option<Vec<Member>> {
        let (mut members, mut inherited) = (Vec::new(), Vec::new());
        for field in self.children(holder, &[DW_TAG_member, DW_TAG_inheritance]).filter(|it| !it.is_declaration) {
            budget.next()?;
            let offset = start.saturating_add(field.number.unwrap_or(0) as usize);
            // NVIDIA's compiler writes a base class as a member with such a name.
            match (field.name.as_ref().filter(|name| !name.starts_with("__b_")), self.unqualified(field.ty).0) {
                (Some(name), _) if field.is_bit_field => {
                    let ty = self.add(self.spelling(field.ty, 0), 0, Shape::Unsupported("a bit-field".into()));
                    members.push(Member { name: name.clone(), ty, offset });
                }
                (Some(name), _) => members.push(Member { name: name.clone(), ty: self.convert(field.ty), offset }),
                (None, Some(inner)) if self.depth < MAX_DEPTH => {
                    self.depth += 1;
                    let theirs = self.members(inner, offset, budget);
                    self.depth -= 1;
                    inherited.extend(theirs?);
                }
                (None, _) => {}
            }
        }
        // A name that is taken, as in the bases of a tuple, gets a number.
        let mut taken = FxHashMap::from_iter(members.iter().map(|member| (member.name.clone(), 1)));
        for mut member in inherited {
            let stem = member.name.clone();
            while taken.contains_key(&member.name) {
                member.name =
                    format!("{stem}{}", taken.entry(stem.clone()).and_modify(|count| *count += 1).or_default());
            }
            taken.insert(member.name.clone(), 1);
            members.push(member);
        }
        members.sort_by_key(|member| member.offset);
        Some(members)
    }
}

fn base_type(encoding: Option<DwAte>, size: usize, name: &str) -> Shape {
    let class = match encoding {
        Some(DW_ATE_boolean) => return Shape::Number(Type::Bool),
        Some(DW_ATE_float) if name.contains("bf16") => return Shape::Number(Type::BF16),
        Some(DW_ATE_float) => Class::Float,
        Some(DW_ATE_signed | DW_ATE_signed_char) => Class::Signed,
        _ => Class::Unsigned,
    };
    let ty = Type::SCRIPTED.iter().find(|ty| ty.class() == class && ty.size() == size);
    ty.map_or_else(|| Shape::Unsupported(format!("a number of {size} bytes")), |&ty| Shape::Number(ty))
}

fn last_word(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Rng;
    use std::{env, process::Command};

    /// What nvcc 13.0 writes with `-G` for `dwarf_seed.cu`, without the kernel's code.
    const SEED: &str = include_str!("../../../tests/foreign/fuzz/dwarf_seed.ptx");

    /// `FUZZ_COUNT` says how many cases. It runs itself again, under caps on memory and time.
    #[test]
    fn spoiled_debug_information_is_read_or_left_out() {
        let count = env::var("FUZZ_COUNT").map_or(3000, |count| count.parse().unwrap());
        if env::var_os("IS_CAPPED").is_none() {
            let line = format!("ulimit -d 500000 -t {}; exec \"$0\" spoiled_debug_information", 60 + count / 100);
            let output = Command::new("sh")
                .args(["-c", &line])
                .arg(env::current_exe().unwrap())
                .env("IS_CAPPED", "")
                .output()
                .unwrap();
            return assert!(
                output.status.success() && output.stdout.escape_ascii().to_string().contains("1 passed"),
                "{output:?}"
            );
        }
        assert_eq!(Interfaces::read(SEED).of("k").unwrap().params.len(), 4);
        let (lines, mut rng, mut readable) = (Vec::from_iter(SEED.lines()), Rng::new(1), 0);
        // A reference to a type, from which cycles are made.
        let references = Vec::from_iter(lines.iter().filter(|line| line.starts_with(".b32")));
        for _ in 0..count {
            let (mut spoiled, mut below) = (lines.clone(), |bound: usize| rng.bits() as usize % bound);
            let byte = format!(".b8 {}", [0, 1, 127, 128, 255, below(256)][below(6)]);
            for _ in 0..1 + below(12) {
                let place = below(lines.len());
                match &lines[place][..lines[place].len().min(4)] {
                    ".b32" => spoiled[place] = references[below(references.len())],
                    ".b8 " if below(4) == 0 => spoiled[place] = &byte,
                    _ => {}
                }
            }
            readable +=
                usize::from(Interfaces::read(&spoiled.join("\n")).of("k").is_some_and(|it| it.sizes().count() > 0));
        }
        assert!(readable > count / 10 && readable < count, "{readable}");
    }
}
