//! Writes files so that a failure leaves what was there before.

use crate::input::is_pipe;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Files are written in whole blocks of this size, for which Linux takes a few large pieces of its page
/// cache and not many small ones. That halves the time of writing.
const BLOCK: usize = 128 << 10;

/// A file being written, which takes its name only on [`commit`](Self::commit).
pub struct Pending {
    path: PathBuf,
    target: Target,
    /// What has yet to be written: less than a block.
    buffer: Vec<u8>,
    /// The first failure, kept so that writers needn't check.
    outcome: io::Result<()>,
}

enum Target {
    Temporary(NamedTempFile),
    /// A device or a named pipe, which must not be replaced.
    Special(File),
    Stdout,
}

pub fn is_stdout(path: &Path) -> bool {
    is_pipe(path) || path == Path::new("/dev/stdout")
}

impl Pending {
    /// Starts writing `path`; `-` is standard output.
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).with_context(|| format!("can't write {}", path.display()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let pending = |path: PathBuf, target| {
            Ok(Self { path, target, buffer: Vec::with_capacity(BLOCK), outcome: Ok(()) })
        };
        if is_stdout(path) {
            return pending(path.into(), Target::Stdout);
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let path = match std::fs::metadata(path) {
            Ok(old) if !old.is_file() => return pending(path.into(), Target::Special(File::create(path)?)),
            Ok(old) => {
                builder.permissions(old.permissions());
                // Replace the file that a link points to, not the link.
                if path.is_symlink() { path.canonicalize()? } else { path.into() }
            }
            Err(_) => path.into(),
        };
        let file = builder.tempfile_in(path.parent().unwrap_or(Path::new(".")));
        pending(path, Target::Temporary(file.map_err(|error| io::Error::from(error.kind()))?))
    }

    pub fn write(&mut self, mut bytes: &[u8]) {
        while let Some((head, tail)) = bytes.split_at_checked(BLOCK - self.buffer.len()) {
            self.buffer.extend_from_slice(head);
            self.flush();
            bytes = tail;
        }
        self.buffer.extend_from_slice(bytes);
    }

    fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = match &mut self.target {
                Target::Temporary(file) => file.as_file_mut().write_all(&self.buffer),
                Target::Special(file) => file.write_all(&self.buffer),
                Target::Stdout => write_stdout(&self.buffer),
            };
        }
        self.buffer.clear();
    }

    /// Writes what is left, and fails if any write has.
    pub fn check(&mut self) -> Result<()> {
        self.flush();
        std::mem::replace(&mut self.outcome, Ok(()))
            .with_context(|| format!("can't write {}", self.path.display()))
    }

    pub fn commit(mut self) -> Result<()> {
        self.check()?;
        if let Target::Temporary(file) = self.target {
            replace(file, &self.path).with_context(|| format!("can't write {}", self.path.display()))?;
        }
        Ok(())
    }
}

fn replace(file: NamedTempFile, path: &Path) -> io::Result<()> {
    // Renaming over a file makes ext4 start writing it to the disk at once, which can take longer than the
    // whole run. An exchange is just as atomic, and leaves the old contents for `file` to delete.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if path.is_file() && renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Writes the whole of `path`, or nothing; `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = Pending::create(path)?;
    file.write(bytes);
    file.commit()
}

/// Writes to standard output.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    write(Path::new("-"), bytes.as_ref())
}

/// A reader that has seen enough, such as `head`, is no error.
fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, Pending};

    #[test]
    fn pieces_of_any_size_arrive_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let (mut file, mut expected) = (Pending::create(&path).unwrap(), Vec::new());
        for size in [0, BLOCK, 1, BLOCK - 2, 1, 3 * BLOCK + 5, 7] {
            let piece: Vec<_> = (expected.len()..).take(size).map(|at| (at % 251) as u8).collect();
            file.write(&piece);
            expected.extend(piece);
        }
        file.commit().unwrap();
        assert!(std::fs::read(path).unwrap() == expected);
    }
}
