//! From an instruction to the line that the user wrote, by the `.loc` and `.file` directives of its PTX.

use crate::{
    base::{Dependencies, Location, Source, tidy_path},
    ptx::syntax::{Module, Origin},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

const SYSTEM_FOLDERS: [&str; 5] = ["/usr/include", "/usr/lib", "/usr/local/include", "/usr/local/lib", "/opt/cuda"];

fn is_installed(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || path.iter().any(|part| part == "site-packages" || part == "dist-packages")
}

fn is_in_toolkit(path: &Path) -> bool {
    path.ancestors().any(|above| above.join("cuda_runtime_api.h").exists())
}

/// The file that a program's debug information names so, unless it is the system's or a toolkit's.
pub fn users_source(name: &Path) -> Option<Arc<Source>> {
    let real = name.canonicalize().ok().filter(|real| !is_installed(real) && !is_in_toolkit(real))?;
    Source::read(&tidy_path(&real)).ok()
}

/// Tells the user's own files from those of a toolkit, a library or the system.
#[derive(Clone)]
pub struct Ownership {
    /// The file that the script named.
    pub main: Arc<Source>,
    /// Folders of installed files, beside those that every machine has.
    pub installed: Vec<PathBuf>,
}

impl Ownership {
    /// For a path with no links in it. A kernel may itself be installed, and then its neighbours count as its own.
    pub fn owns(&self, path: &Path) -> bool {
        let is_installed =
            |path: &Path| is_installed(path) || self.installed.iter().any(|folder| path.starts_with(folder));
        let is_beside = |main: PathBuf| is_installed(&main) && main.parent().is_some_and(|it| path.starts_with(it));
        !is_installed(path) || self.main.path.canonicalize().is_ok_and(is_beside)
    }

    /// The file that a compiler names so, if it is the user's.
    pub fn source(&self, name: &Path) -> Option<Arc<Source>> {
        let real = name.canonicalize().ok()?;
        if self.main.path.canonicalize().is_ok_and(|main| main == real) {
            return Some(self.main.clone());
        }
        self.owns(&real).then(|| Source::read(&tidy_path(name)).ok())?
    }
}

/// The user's files, by their numbers in a module.
#[derive(Clone, Default)]
pub struct SourceMap(BTreeMap<u32, Arc<Source>>);

impl SourceMap {
    /// For PTX that was compiled on this machine.
    pub fn of_compiled(module: &Module, ownership: &Ownership) -> Self {
        Self::new(module, |name| ownership.source(name))
    }

    /// For a `.ptx` file. It may have been compiled in another folder or on another machine, so a source that is not
    /// where the PTX says is looked for by the end of its path, from the PTX's folder.
    pub fn of_ptx_file(module: &Module, dependencies: &mut Dependencies) -> Self {
        let ownership = Ownership { main: module.source.clone(), installed: Vec::new() };
        let folder = module.source.path.parent().unwrap_or(Path::new(""));
        Self::new(module, |name| {
            let parts: Vec<_> = name.iter().collect();
            let endings = (1..parts.len()).map(|first| folder.join(PathBuf::from_iter(&parts[first..])));
            let mut places = [folder.join(name), name.into()].into_iter().chain(endings);
            let path = places.find(|path| path.is_file()).filter(|path| !is_in_toolkit(path))?;
            ownership.source(&path).inspect(|source| dependencies.will_read(&source.path))
        })
    }

    /// For the PTX in a program, which was built by someone else's command.
    pub fn of_program(module: &Module) -> Self {
        Self::new(module, users_source)
    }

    /// The same with the files of libraries, for a kernel that is all theirs.
    pub fn with_libraries(module: &Module) -> Self {
        Self::new(module, |name| Source::read(&tidy_path(name)).ok())
    }

    fn new(module: &Module, mut find: impl FnMut(&Path) -> Option<Arc<Source>>) -> Self {
        let used: BTreeSet<u32> = module.instructions().flat_map(|it| it.origins.iter()).map(|it| it.file).collect();
        let mut sources = BTreeMap::<u32, Arc<Source>>::new();
        for (number, name) in module.files.iter().filter(|(number, _)| used.contains(number)) {
            let Some(source) = find(Path::new(name)) else { continue };
            // One file may have two numbers, and a report must see that it is one.
            let source = sources.values().find(|known| known.path == source.path).cloned().unwrap_or(source);
            sources.insert(*number, source);
        }
        Self(sources)
    }

    /// Whether no instruction has a line in the user's files.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The innermost line that is the user's: for code from a toolkit's header, the line that it was inlined at.
    pub fn place(&self, origins: &[Origin]) -> Option<Location> {
        let mut origins = origins.iter().filter(|origin| origin.line > 0);
        origins.find_map(|origin| Some(self.0.get(&origin.file)?.at(origin.line, origin.column)))
    }
}
