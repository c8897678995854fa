//! Turns the launches of a program into a suite that repeats them.
//!
//! A script cannot say all that a program can, such as a pointer that is kept in memory. So each test is run before it
//! is written, and one that does not give its launch's verdict becomes a skipped test that says so.

mod case;
mod types;

use crate::{
    base::{Source, write_whole},
    check::{CheckContext, Checker, Path as RunPath},
    data::{Tensor, file},
    finding::Kind,
    frontend::symbols,
    ptx,
    script::{Purpose, write_skipped_test, write_stored_test},
    standin::Recorded,
};
use case::Replay;
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

const SUITE: &str = "launches.rhai";
const MAX_TESTS: usize = 500;
/// A tensor with more elements goes into a file.
const LONGEST_WRITTEN_OUT: usize = 32;
const HEADER: &str = "\
// Recorded by `vyre-script exec --record`, with one test for each distinct launch.
//
// The expected values were recorded, not derived: they are what the kernel gave on the emulator, right or wrong. They
// show that a result has changed, and not that it is correct. To grow a test into a matrix, make its inputs with
// `random` or `normal`, compute `expect` from them, and take its sizes and its grid from the matrix's case.
";

pub struct Recording {
    folder: PathBuf,
    /// How many more bytes it may write.
    room: u64,
    text: String,
    seen: HashSet<blake3::Hash>,
    /// By the digest of its contents, the name of each file that was written.
    files: HashMap<blake3::Hash, String>,
    /// By the digest of its module and its symbol, the part of the module that each kernel needs.
    kernels: HashMap<(blake3::Hash, String), Arc<Source>>,
    names: HashMap<String, usize>,
    pub written: usize,
    pub skipped: usize,
    /// Those for which there is not even room to say so.
    pub left_out: usize,
}

impl Recording {
    /// The folder must be new or empty, so that nothing is lost.
    pub fn new(folder: &Path, room: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        if fs::read_dir(folder)?.next().is_some() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        let (seen, files, kernels, names, written, skipped, left_out) = Default::default();
        Ok(Self {
            folder: folder.into(),
            room: room.saturating_sub(HEADER.len() as u64),
            text: HEADER.into(),
            seen,
            files,
            kernels,
            names,
            written,
            skipped,
            left_out,
        })
    }

    pub fn suite(&self) -> PathBuf {
        self.folder.join(SUITE)
    }

    /// `found` is the kind of the launch's first finding, unless it has none of its own.
    pub fn add(&mut self, launch: &Recorded, found: Option<Kind>, context: &CheckContext) -> io::Result<()> {
        if !self.seen.insert(case::identity(launch, found)) {
            return Ok(());
        } else if self.written + self.skipped == MAX_TESTS {
            self.left_out += 1;
            return Ok(());
        }
        let kernel = symbols::shortened(&symbols::readable(&launch.symbol));
        let count = *self.names.entry(kernel.clone()).and_modify(|count| *count += 1).or_insert(1);
        let name = if count == 1 { kernel } else { format!("{kernel} #{count}") };
        let test = match self.test(&name, launch, found, context) {
            Ok(written) => written.inspect(|_| self.written += 1)?,
            Err(why) => {
                let text = write_skipped_test(&name, &format!("not recorded: {why}"));
                let Some(room) = self.room.checked_sub(text.len() as u64 + 1) else {
                    self.left_out += 1;
                    return Ok(());
                };
                (self.room, self.skipped) = (room, self.skipped + 1);
                text
            }
        };
        self.text += &format!("\n{test}");
        Ok(())
    }

    pub fn finish(&self) -> io::Result<()> {
        write_whole(&self.suite(), self.text.as_bytes())
    }

    /// Writes its files, and gives its text; or says why it cannot be recorded.
    fn test(
        &mut self,
        name: &str,
        launch: &Recorded,
        found: Option<Kind>,
        context: &CheckContext,
    ) -> Result<io::Result<String>, String> {
        let ptx = self.own_ptx(launch).ok_or("its PTX cannot be cut out of its module")?;
        let Replay { case, purpose } = case::replay(launch, ptx.clone(), found.is_some())?;
        let (new_files, stem) =
            (RefCell::new(Vec::<(blake3::Hash, String, Tensor)>::new()), self.written + self.skipped + 1);
        let store = |tensor: &Tensor| {
            let digest =
                blake3::Hasher::new().update(tensor.ty().to_string().as_bytes()).update(tensor.bytes()).finalize();
            let mut new = new_files.borrow_mut();
            let known = self.files.get(&digest).or(new.iter().find(|it| it.0 == digest).map(|it| &it.1)).cloned();
            known.or_else(|| {
                let name =
                    (tensor.len() > LONGEST_WRITTEN_OUT).then(|| format!("data/{stem}-{}.npy", new.len() + 1))?;
                new.push((digest, name.clone(), tensor.clone()));
                Some(name)
            })
        };
        let text = write_stored_test(&case, purpose, (name, &comment(launch, found)), &self.folder, &store);
        let (new_files, is_new_ptx) = (new_files.into_inner(), !ptx.path.exists());
        const NPY_HEADER: usize = 128;
        let bytes = new_files.iter().map(|it| it.2.bytes().len() + NPY_HEADER).sum::<usize>()
            + text.len()
            + 1
            + if is_new_ptx { ptx.text.len() } else { 0 };
        let room = self.room.checked_sub(bytes as u64).ok_or_else(|| {
            format!("its {} would take the recording past `--record-size`", bytesize::ByteSize(bytes as u64))
        })?;

        let mut checker = Checker::scratch(context, context.deadline.limit);
        let replayed = match purpose {
            Purpose::Check => case.check(&mut checker),
            Purpose::Sanitize => {
                case.run().and_then(|run| checker.dispatch(&run, RunPath::Emulator, &case.expectations, &case.at))
            }
        };
        if replayed.err().map(|failure| failure.kind()) != found {
            return Err("a script cannot repeat it, as when it follows pointers in memory, or depends on how two pointers lie in one allocation or on which part of one is written".into());
        }
        self.room = room;
        let mut write = || {
            is_new_ptx.then(|| write_whole(&ptx.path, ptx.text.as_bytes())).transpose()?;
            new_files.iter().try_for_each(|(digest, name, tensor)| {
                self.files.insert(*digest, name.clone());
                fs::create_dir_all(self.folder.join("data"))?;
                file::save(tensor, &self.folder.join(name)).map_err(io::Error::other)
            })
        };
        Ok(write().map(|()| text))
    }

    /// The kernel with what it can call, under the path that it will have in the folder.
    fn own_ptx(&mut self, launch: &Recorded) -> Option<Arc<Source>> {
        let key = (blake3::hash(launch.ptx.text.as_bytes()), launch.symbol.clone());
        if !self.kernels.contains_key(&key) {
            let mut syntax = ptx::parse(&launch.ptx).ok()?;
            syntax.keep_only(&launch.symbol);
            let word = symbols::last_name(&launch.symbol).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let path = self.folder.join(format!("kernels/{}-{word:.60}.ptx", self.kernels.len() + 1));
            let own = Source::new(path, ptx::validate(&syntax, &|_, _| None).ok()?.text());
            self.kernels.insert(key.clone(), own);
        }
        Some(self.kernels[&key].clone())
    }
}

fn comment(launch: &Recorded, found: Option<Kind>) -> String {
    let source = launch
        .definition
        .iter()
        .map(|at| format!("From {at}. To test that file as it changes, load it with `cuda` in place of `ptx`.\n"));
    source.chain(found.map(|kind| format!("The launch had a finding, `{kind}`, and so has this test.\n"))).collect()
}
