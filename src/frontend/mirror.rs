//! Compiles a kernel with one of the user's files changed, and leaves the files themselves alone.
//!
//! A temporary folder stands for the root of the file system. It has a link for each of the user's files that the kernel
//! is made from, so that includes and imports find what they find in place. A changed text takes the place of a link.

use super::{
    Context, Error, Result,
    cuda::CudaFile,
    triton::{TritonKernel, Value},
};
use crate::base::{Source, regex, write_whole};
use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};
use tempfile::TempDir;

/// All that it takes to compile one kernel again.
#[derive(Clone)]
pub enum Recipe {
    /// With the kernel's name.
    Cuda(CudaFile, String),
    /// With the arguments that it is specialized for.
    Triton(TritonKernel, BTreeMap<String, Value>),
}

pub struct Variant {
    pub ptx: String,
    pub entry: String,
    /// What the compiler asks for. A CUDA kernel's launch decides that itself.
    pub shared_bytes: usize,
    /// The user's files that were read.
    files: Vec<PathBuf>,
}

impl Recipe {
    /// Afterwards it keeps to the compiler that has taken the file.
    fn compile(&mut self, outer: &Context) -> Result<Variant> {
        let context = Context { dependencies: Default::default(), ..*outer };
        let (compiled, shared_bytes, files) = match self {
            Self::Cuda(file, name) => {
                let built = file.build(Some(name), &context)?;
                file.compiler = Some(built.compiler);
                (built.compiled, 0, built.files)
            }
            Self::Triton(kernel, values) => {
                let specialization = kernel.specialize(values, &context)?;
                let files = context.dependencies.lock().paths().map(PathBuf::from).collect();
                (kernel.compiled(&specialization), specialization.shared_bytes, files)
            }
        };
        Ok(Variant { ptx: compiled.ptx.text.clone(), entry: compiled.entry, shared_bytes, files })
    }

    fn main(&mut self) -> &mut std::sync::Arc<Source> {
        match self {
            Self::Cuda(file, _) => &mut file.source,
            Self::Triton(kernel, _) => &mut kernel.source,
        }
    }
}

pub struct Mirror {
    _root: TempDir,
    recipe: Recipe,
    /// Each link, and the file that it leads to.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Of the unchanged kernel, compiled here: names and strings can depend on a file's path.
    original: String,
}

impl Mirror {
    pub fn new(mut recipe: Recipe, context: &Context) -> Result<Self> {
        let files = recipe.compile(context)?.files;
        let root = tempfile::Builder::new().prefix("vyre-script-").tempdir().map_err(unwritable)?;
        let inside = |path: &Path| within(root.path(), path);
        let main = recipe.main().clone();
        let mut links = BTreeMap::from_iter(
            files.iter().chain([&main.path]).filter_map(|file| Some((inside(file), file.canonicalize().ok()?))),
        );
        for (link, file) in &links {
            fs::create_dir_all(link.with_file_name("")).and_then(|()| symlink(file, link)).map_err(unwritable)?;
        }
        *recipe.main() = Source::new(inside(&main.path), &main.text);
        if let Recipe::Cuda(file, _) = &mut recipe {
            file.is_temporary = true;
            for flags in file.database.iter_mut().map(|(_, flags)| flags).chain([&mut file.flags]) {
                // A folder can also hold installed headers, which have no links.
                flags.includes = flags.includes.iter().flat_map(|it| [inside(it), it.clone()]).collect();
                flags.pre_includes.iter_mut().filter(|it| inside(it).exists()).for_each(|it| *it = inside(it));
            }
        }
        let unchanged = recipe.compile(context)?;
        // An absolute name, or one in PYTHONPATH, leads past the links.
        let read = Vec::from_iter(unchanged.files.iter().map(|file| crate::base::tidy_path(file)));
        links.retain(|link, _| read.contains(&crate::base::tidy_path(link)));
        Ok(Self { _root: root, recipe, links, original: code(&unchanged.ptx) })
    }

    /// Whether a change to the file would reach the compiler.
    pub fn holds(&self, file: &Path) -> bool {
        file.canonicalize().is_ok_and(|real| self.links.values().any(|it| *it == real))
    }

    /// `None` if the change makes no difference to the code.
    pub fn compile(&self, file: &Path, text: &str, context: &Context) -> Result<Option<Variant>> {
        let (real, mut recipe) = (file.canonicalize().map_err(unwritable)?, self.recipe.clone());
        let links = || self.links.iter().filter(|(_, it)| **it == real).map(|(link, _)| link);
        links().try_for_each(|link| write_whole(link, text.as_bytes())).map_err(unwritable)?;
        if let Some(link) = links().find(|link| **link == recipe.main().path) {
            *recipe.main() = Source::new(link, text);
        }
        let variant = recipe.compile(context);
        links().try_for_each(|link| fs::remove_file(link).and_then(|()| symlink(&real, link))).map_err(unwritable)?;
        Ok(Some(variant?).filter(|variant| code(&variant.ptx) != self.original))
    }
}

fn within(root: &Path, path: &Path) -> PathBuf {
    let mut relative = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        match part {
            Component::Normal(name) => relative.push(name),
            Component::ParentDir => _ = relative.pop(),
            _ => {}
        }
    }
    root.join(relative)
}

/// Without what only tells of the source: comments, lines and columns, their labels, and debug sections.
fn code(ptx: &str) -> String {
    let is_debug = |line: &&str| regex!(r"^(\.loc\b|\.file\b|\$L__(tmp|func_begin|func_end)\d+:)").is_match(line);
    let lines = ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim());
    let code =
        lines.take_while(|line| !line.starts_with(".section")).filter(|line| !line.is_empty() && !is_debug(line));
    // nvcc puts its process's number into the name of an anonymous namespace, after the name's length.
    let without_number =
        |found: &regex_lite::Captures| found[2].get(found[1].parse().unwrap_or(0)..).unwrap_or_default().to_owned();
    regex!(r"(\d+)((?:_GLOBAL__N_|_INTERNAL_)\w+)").replace_all(&Vec::from_iter(code).join("\n"), without_number).into()
}

fn unwritable(error: io::Error) -> Error {
    Error::mistake(format!("cannot make a changed copy of the source: {error}"), "set TMPDIR to a writable folder")
}
