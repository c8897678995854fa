//! Where code comes from: the fat binaries that a program registers, and the images that it loads.

use super::{Pointer, Session};
use crate::{
    base::Source,
    finding::{Finding, Kind},
    frontend::symbols,
    standin::{
        error::{Error, Result, Status, require},
        fat_binary::{self, NoPtx},
        gpu::{Function, Handle, Module},
    },
};
use bytemuck::{Pod, Zeroable};
use std::{collections::HashMap, rc::Rc, sync::Arc};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const ELF_MAGIC: &[u8] = b"\x7fELF";
const MOST_LINKED_FILES: u64 = 1 << 16;

/// What nvcc registers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    /// It is 2 for a program that was linked on the device.
    version: u32,
    fat_binary: u64,
    /// In that case, the fat binary of each file, up to a null pointer.
    linked: u64,
}

#[derive(Default)]
pub(super) struct Code {
    /// By the address of its stub or its shadow on the host: the wrapper of each kernel and variable, and where its name is.
    registered: HashMap<u64, (u64, u64)>,
    /// By wrapper: where the name of each managed variable is, and the program's pointer to it.
    managed: HashMap<u64, Vec<(u64, u64)>>,
    /// By wrapper or by handle. A registered one is loaded when it is first used.
    modules: HashMap<u64, Rc<Module>>,
    /// By stub or by handle.
    functions: HashMap<u64, Rc<Function>>,
    /// The PTX that each `cuLinkCreate` has been given.
    links: HashMap<Handle, Vec<String>>,
    texts_read: usize,
}

impl Code {
    /// What the program knows it by.
    pub fn key_of(&self, function: &Rc<Function>) -> u64 {
        self.functions.iter().filter(|it| Rc::ptr_eq(it.1, function)).map(|it| *it.0).min().unwrap_or_default()
    }

    pub fn unload_all(&mut self) {
        (self.modules, self.functions) = Default::default();
    }
}

pub(super) fn register(s: &mut Session) -> Option<Result> {
    calls! { s:
        "__cudaRegisterFatBinary" (wrapper: u64) => {
            s.result = Some(wrapper);
            Ok(())
        },
        "__cudaRegisterFatBinaryEnd" () => Ok(()),
        "__cudaRegisterFunction" | "__cudaRegisterVar" (wrapper: u64, on_host: u64, _address: u64, name: u64) => {
            s.code.registered.insert(on_host, (wrapper, name));
            Ok(())
        },
        "__cudaRegisterManagedVar" (wrapper: u64, pointer: u64, _address: u64, name: u64) => {
            s.code.managed.entry(wrapper).or_default().push((name, pointer));
            Ok(())
        },
        "__cudaInitModule" (wrapper: u64) => {
            s.result = Some(1);
            s.registered_module(wrapper, "a managed variable").map(drop)
        },
        // Another library may be loaded at the same addresses.
        "__cudaUnregisterFatBinary" (wrapper: u64) => {
            for (on_host, _) in s.code.registered.extract_if(|_, (own, _)| *own == wrapper) {
                s.code.functions.remove(&on_host);
            }
            s.code.managed.remove(&wrapper);
            s.code.modules.remove(&wrapper);
            Ok(())
        },
        // A kernel's handle is its stub.
        "__cudaGetKernel" | "cudaGetKernel" | "cudaGetFuncBySymbol" (out: Pointer<u64>, stub: u64) => s.put(out, stub),
    }
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaGetSymbolAddress" (out: Pointer<u64>, symbol: u64) => s.variable(symbol).and_then(|start| s.put(out, start)),
        "cudaGetSymbolSize" (out: Pointer<usize>, symbol: u64) => s.variable(symbol).and_then(|start| s.put(out, s.gpu.memory[&start].len)),
        "cuModuleLoadData" | "cuModuleLoadDataEx" | "cuModuleLoadFatBinary" | "cuLibraryLoadData" | "cudaLibraryLoadData"
        (out: Pointer<Handle>, image: u64) => {
            let texts = s.texts_in(image)?;
            s.load(out, texts)
        },
        "cuModuleLoad" | "cuLibraryLoadFromFile" | "cudaLibraryLoadFromFile" (out: Pointer<Handle>, path: u64) => {
            let text = ptx_of_file(&s.read_file(path)?);
            s.load(out, text.map(|text| vec![text]))
        },
        "cuModuleUnload" | "cuLibraryUnload" | "cudaLibraryUnload" (module: Handle) => {
            require(s.code.modules.remove(&module).is_some(), Status::InvalidHandle)?;
            s.gpu.synchronize_all().and_then(|()| s.gpu.free_all(|allocation| allocation.owner == module))
        },
        "cuModuleGetFunction" | "cuLibraryGetKernel" | "cudaLibraryGetKernel" (out: Pointer<Handle>, module: Handle, name: u64) => {
            let name = s.gpu.process.text(name)?;
            let function = s.code.modules.get(&module).ok_or(Status::InvalidHandle)?.function(&name)?.ok_or(Status::NotFound)?;
            let handle = Rc::as_ptr(&function) as Handle | 1 << 63;
            s.code.functions.insert(handle, function);
            s.put(out, handle)
        },
        "cuKernelGetFunction" | "cuLibraryGetModule" (out: Pointer<Handle>, handle: Handle) => s.put(out, handle),
        "cuModuleGetGlobal" | "cuLibraryGetGlobal" | "cudaLibraryGetGlobal" (out: Pointer<u64>, size: Pointer<usize>, module: Handle, name: u64) => {
            let name = s.gpu.process.text(name)?;
            let start = *s.code.modules.get(&module).ok_or(Status::InvalidHandle)?.variables.get(&name).ok_or(Status::NotFound)?;
            s.put_if_wanted(out, start).and_then(|()| s.put_if_wanted(size, s.gpu.memory[&start].len))
        },
        "cuLinkCreate" (_count: u32, _options: u64, _values: u64, out: Pointer<Handle>) => {
            let link = s.gpu.new_handle();
            s.code.links.insert(link, Vec::new());
            s.put(out, link)
        },
        "cuLinkAddData" (link: Handle, _kind: u32, data: u64, len: usize) => s.gpu.process.read(data, len).and_then(|it| s.add_to_link(link, &it)),
        "cuLinkAddFile" (link: Handle, _kind: u32, path: u64) => s.read_file(path).and_then(|it| s.add_to_link(link, &it)),
        // Its result is PTX, which a program takes for a cubin and loads like any other image.
        "cuLinkComplete" (link: Handle, image: Pointer<u64>, size: Pointer<usize>) => {
            let [text] = &s.code.links.get(&link).ok_or(Status::InvalidHandle)?.clone()[..] else {
                return Err(Error::lacking("linking of several modules"));
            };
            s.text(text).and_then(|address| s.put(image, address)).and_then(|()| s.put_if_wanted(size, text.len() + 1))
        },
        "cuLinkDestroy" (link: Handle) => require(s.code.links.remove(&link).is_some(), Status::InvalidHandle),
        "cuModuleGetLoadingMode" (out: Pointer<u32>) => {
            const LAZY: u32 = 2;
            s.put(out, LAZY)
        },
    }
}

impl Session<'_> {
    /// By its stub on the host, or by its handle.
    pub(super) fn function(&mut self, key: u64) -> Result<Rc<Function>> {
        if let Some(function) = self.code.functions.get(&key) {
            return Ok(function.clone());
        }
        let (wrapper, name) = *self.code.registered.get(&key).ok_or(Status::InvalidHandle)?;
        let symbol = self.gpu.process.text(name)?;
        let name = symbols::shortened(&symbols::readable(&symbol));
        let kernel = format!("the kernel `{name}`");
        let module = self.registered_module(wrapper, &kernel);
        let function = match module.and_then(|it| it.function(&symbol)?.ok_or_else(|| no_ptx(&kernel, NoPtx::Absent))) {
            Err(Error::Found(status, findings)) => {
                let findings = findings.into_iter().map(|it| self.gpu.explain(it, Some(&symbol))).collect();
                self.gpu.report_as(name, findings);
                return Err(status.into());
            }
            other => other?,
        };
        self.code.functions.insert(key, function.clone());
        Ok(function)
    }

    /// The address on the device of the variable whose shadow on the host is at `symbol`.
    pub(super) fn variable(&mut self, symbol: u64) -> Result<u64> {
        if self.gpu.memory.get(&symbol).is_some_and(|it| it.class == crate::standin::gpu::Class::ManagedVariable) {
            return Ok(symbol);
        }
        let (wrapper, name) = *self.code.registered.get(&symbol).ok_or(Status::InvalidSymbol)?;
        let name = self.gpu.process.text(name)?;
        let module = self.registered_module(wrapper, &format!("the variable `{}`", symbols::readable(&name)))?;
        Ok(*module.variables.get(&name).ok_or(Status::InvalidSymbol)?)
    }

    /// `wanted` is what it is loaded for.
    fn registered_module(&mut self, wrapper: u64, wanted: &str) -> Result<Rc<Module>> {
        if let Some(module) = self.code.modules.get(&wrapper) {
            return Ok(module.clone());
        }
        let texts = self.texts_in(wrapper)?.map_err(|why| no_ptx(wanted, why))?;
        let managed = self.code.managed.get(&wrapper).cloned().unwrap_or_default();
        let names = managed.iter().map(|&(name, _)| self.gpu.process.text(name)).collect::<Result<Vec<_>>>()?;
        let sources = self.sources(texts);
        let module = Rc::new(self.gpu.load_module(&sources, &Vec::from_iter(names.iter().map(String::as_str)))?);
        for (name, (_, pointer)) in names.iter().zip(managed) {
            self.put(Pointer::new(pointer), *module.variables.get(name).ok_or(Status::InvalidSymbol)?)?;
        }
        self.code.modules.insert(wrapper, module.clone());
        Ok(module)
    }

    fn load(&mut self, out: Pointer<Handle>, texts: Texts) -> Result {
        let sources = self.sources(texts.map_err(|why| no_ptx("the module", why))?);
        let module = self.gpu.load_module(&sources, &[])?;
        self.put(out, module.handle)?;
        self.code.modules.insert(module.handle, module.into());
        Ok(())
    }

    fn add_to_link(&mut self, link: Handle, bytes: &[u8]) -> Result {
        let text = ptx_of_file(bytes).map_err(|why| no_ptx("the linker's input", why))?;
        self.code.links.get_mut(&link).ok_or(Status::InvalidHandle)?.push(text);
        Ok(())
    }

    fn sources(&mut self, texts: Vec<String>) -> Vec<Arc<Source>> {
        let source = |text| {
            self.code.texts_read += 1;
            Source::new(format!("module-{}.ptx", self.code.texts_read), text)
        };
        texts.into_iter().map(source).collect()
    }

    /// The PTX in a wrapper, in a fat binary, or at that address itself.
    fn texts_in(&mut self, image: u64) -> Result<Texts> {
        let magic: u32 = self.get(Pointer::new(image))?;
        Ok(match magic {
            WRAPPER_MAGIC => match self.get(Pointer::new(image))? {
                Wrapper { version: 2, linked, .. } => self.linked_texts(linked)?,
                Wrapper { fat_binary, .. } => self.text_in_fat_binary(fat_binary)?.map(|text| vec![text]),
            },
            fat_binary::MAGIC => self.text_in_fat_binary(image)?.map(|text| vec![text]),
            _ => ptx_of_file(&self.gpu.process.text_bytes(image)?).map(|text| vec![text]),
        })
    }

    /// Those without PTX are left out: the device's own runtime is one, and is seldom used.
    fn linked_texts(&mut self, list: u64) -> Result<Texts> {
        let mut all = Vec::new();
        for index in 0..MOST_LINKED_FILES {
            match self.get(Pointer::<u64>::new(list + 8 * index))? {
                0 => break,
                fat_binary => all.push(self.text_in_fat_binary(fat_binary)?),
            }
        }
        Ok(if all.iter().any(|text| text.is_ok()) {
            Ok(all.into_iter().flatten().collect())
        } else {
            all.into_iter().collect()
        })
    }

    fn text_in_fat_binary(&mut self, address: u64) -> Result<std::result::Result<String, NoPtx>> {
        let header: fat_binary::Header = self.get(Pointer::new(address))?;
        Ok(fat_binary::ptx(&self.gpu.process.read(address + u64::from(header.len), header.entries_len as usize)?))
    }

    /// A relative path starts in the program's working folder.
    fn read_file(&mut self, path: u64) -> Result<Vec<u8>> {
        let path = self.gpu.process.working_folder().join(self.gpu.process.text(path)?);
        let is_fit = crate::base::regular_file_len(&path).is_ok_and(|len| crate::base::Limit::Memory.allows(len));
        Ok(is_fit.then(|| std::fs::read(path).ok()).flatten().ok_or(Status::FileNotFound)?)
    }
}

type Texts = std::result::Result<Vec<String>, NoPtx>;

fn ptx_of_file(bytes: &[u8]) -> std::result::Result<String, NoPtx> {
    match bytes {
        _ if bytes.starts_with(ELF_MAGIC) => Err(NoPtx::Absent),
        _ if bytes.starts_with(&fat_binary::MAGIC.to_le_bytes()) => {
            fat_binary::ptx(bytes.get(size_of::<fat_binary::Header>()..).unwrap_or_default())
        }
        _ => Ok(String::from_utf8_lossy(bytes).trim_end_matches('\0').into()),
    }
}

fn no_ptx(what: &str, why: NoPtx) -> Error {
    let status = if why == NoPtx::Unreadable { Status::InvalidImage } else { Status::NoKernelImage };
    let fix = "build it with PTX for compute_90 or before, as with `-arch=sm_90` or `-gencode arch=compute_90,code=compute_90`; from NVRTC, load the PTX and not the cubin";
    Error::found(
        status,
        Finding::new(Kind::Unsupported, format!("{what} has no PTX that the emulator can run: {why}")).fix(fix),
    )
}
