//! Compiled programs on disk. Whatever goes wrong here costs a compile, and nothing more.
//!
//! An entry is a checksum of the rest, and then the key, the PTX and the cubin, each after its length. It holds the
//! whole key, so two keys with one hash cannot be confused.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::nvrtc::Compiled;

/// The subfolder, which is named for the format's version.
const FORMAT: &str = "kernels-v1";
const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct DiskCache {
    pub folder: PathBuf,
    max_bytes: u64,
}

impl DiskCache {
    /// The cache under the `chosen` folder, or else under `WARPKIT_CACHE`, or else in the usual place.
    pub fn find(chosen: Option<&Path>) -> io::Result<Self> {
        let variable = || env::var_os("WARPKIT_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        match chosen.map(PathBuf::from).or_else(variable).or_else(Self::usual_parent) {
            Some(folder) if folder.as_os_str() == "off" => Err(io::Error::other("the cache is off")),
            Some(folder) => Self::open(&folder),
            None => Err(io::Error::other("there is no home folder")),
        }
    }

    /// Where this system keeps a user's caches.
    fn usual_parent() -> Option<PathBuf> {
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = absolute("XDG_CACHE_HOME").or(absolute("LOCALAPPDATA"));
        Some(caches.or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("warpkit"))
    }

    /// Refuses a folder that anyone else can enter: its entries are code, and its keys are the user's source.
    fn open(parent: &Path) -> io::Result<Self> {
        let folder = parent.join(FORMAT);
        create_private(&folder)?;
        Ok(Self { folder, max_bytes: MAX_BYTES })
    }

    pub fn read(&self, key: &str) -> Option<Compiled> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        let (checksum, mut rest) = bytes.split_first_chunk()?;
        if u64::from_le_bytes(*checksum) != hash(rest) || take_part(&mut rest)? != key.as_bytes() {
            return None;
        }
        // Entries are evicted by when they were last used.
        let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(Compiled { ptx: str::from_utf8(take_part(&mut rest)?).ok()?.into(), cubin: take_part(&mut rest)?.into() })
    }

    pub fn write(&self, key: &str, compiled: &Compiled) -> io::Result<()> {
        let parts = [key.as_bytes(), compiled.ptx.as_bytes(), &compiled.cubin];
        let body = parts.map(|part| [&(part.len() as u64).to_le_bytes(), part].concat()).concat();

        // An entry gets its name only once it is whole. What a killed writer leaves is evicted like any entry.
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&hash(&body).to_le_bytes(), &body[..]].concat())?;
        file.persist(self.path(key))?;
        self.evict()
    }

    fn evict(&self) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, file) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
            Some((file.modified().ok()?, file.len(), path))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.filter_map(describe).collect();
        files.sort();
        let mut newer_bytes = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            newer_bytes += bytes;
            if newer_bytes > self.max_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{:016x}", hash(key.as_bytes())))
    }
}

/// Another Rust version may hash differently, and then misses.
fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn take_part<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    bytes.split_off(..usize::try_from(u64::from_le_bytes(*len)).ok()?)
}

#[cfg(unix)]
fn create_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    unsafe extern "C" {
        safe fn geteuid() -> u32;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    let is_private = found.is_dir() && found.uid() == geteuid() && found.mode() & 0o077 == 0;
    if is_private { Ok(()) } else { Err(io::Error::other(format!("{} is not private to this user", folder.display()))) }
}

/// A folder under `LOCALAPPDATA` inherits the user's own access list.
#[cfg(not(unix))]
fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).create(folder)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::thread;
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;

    fn cache() -> (TempDir, DiskCache) {
        let parent = TempDir::new().unwrap();
        let cache = DiskCache::open(parent.path()).unwrap();
        (parent, cache)
    }

    fn program(byte: u8) -> Compiled {
        Compiled { ptx: format!("ptx {byte}"), cubin: vec![byte; 100] }
    }

    #[test]
    fn an_entry_that_is_cut_changed_or_of_another_key_is_a_miss() {
        let (_parent, cache) = cache();
        cache.write("key", &program(1)).unwrap();
        assert_eq!(cache.read("key"), Some(program(1)));
        let whole = fs::read(cache.path("key")).unwrap();
        for at in 0..whole.len() {
            for damaged in [whole[..at].to_vec(), [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat()] {
                fs::write(cache.path("key"), damaged).unwrap();
                assert_eq!(cache.read("key"), None);
            }
        }
        fs::write(cache.path("other"), whole).unwrap();
        assert_eq!(cache.read("other"), None);
        cache.write("key", &program(2)).unwrap();
        assert_eq!(cache.read("key"), Some(program(2)));
    }

    #[test]
    fn racing_writers_leave_one_whole_entry() {
        let (_parent, cache) = cache();
        let race = |byte| {
            for _ in 0..50 {
                cache.write("key", &program(byte)).unwrap();
                let seen = cache.read("key").unwrap();
                assert_eq!(seen, program(seen.cubin[0]));
            }
        };
        thread::scope(|scope| (0..4).for_each(|byte| drop(scope.spawn(move || race(byte)))));
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1);
    }

    #[test]
    fn the_least_recently_used_files_are_evicted() {
        let (_parent, mut cache) = cache();
        cache.max_bytes = 300;
        let leftover = cache.folder.join(".tmpKilled");
        fs::write(&leftover, [0; 20]).unwrap();
        ["a", "b"].into_iter().for_each(|key| cache.write(key, &program(0)).unwrap());
        for (path, age) in [(leftover.clone(), 30), (cache.path("a"), 20), (cache.path("b"), 10)] {
            File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        cache.read("a").unwrap();
        cache.write("c", &program(0)).unwrap();
        assert_eq!(["a", "b", "c"].map(|key| cache.read(key).is_some()), [true, false, true]);
        assert!(!leftover.exists());
    }

    #[test]
    fn only_a_private_folder_is_used() {
        let (parent, cache) = cache();
        assert_eq!(fs::metadata(&cache.folder).unwrap().permissions().mode() & 0o777, 0o700);
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(DiskCache::open(parent.path()).is_err_and(|error| error.to_string().contains("not private")));
    }
}
