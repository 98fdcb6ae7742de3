//! Finds NVRTC and calls it. cudarc's wrapper takes no headers from memory, and gives no machine code.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, ptr};

use libloading::{Library, Symbol};

use crate::runtime::driver;
use crate::runtime::modules::NVCC;
use crate::{Error, Result};

type Handle = *mut c_void;
type Texts = *const *const c_char;

/// What NVRTC makes of a program.
#[derive(Debug, PartialEq)]
pub(crate) struct Compiled {
    pub ptx: String,
    pub cubin: Vec<u8>,
}

pub(crate) struct Nvrtc {
    library: Library,
    pub path: PathBuf,
    pub version: (c_int, c_int),
    /// The SM targets that it knows.
    targets: Vec<c_int>,
}

impl Nvrtc {
    /// A failure is not remembered, so NVRTC may be installed after one.
    pub fn get() -> Result<&'static Self> {
        static NVRTC: OnceLock<Nvrtc> = OnceLock::new();
        if let Some(nvrtc) = NVRTC.get() {
            return Ok(nvrtc);
        }
        let nvrtc = Self::find().map_err(|reason| Error::NoCompiler { reason })?;
        Ok(NVRTC.get_or_init(|| nvrtc))
    }

    fn find() -> Result<Self, String> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(path) = variable("WARPKIT_NVRTC") {
            return Self::open(&path).map_err(|_| format!("WARPKIT_NVRTC is {}, which does not load", path.display()));
        }
        let home_of = |nvcc: PathBuf| Some(fs::canonicalize(nvcc).ok()?.ancestors().nth(2)?.to_owned());
        let beside_nvcc = [variable("NVCC"), NVCC.map(|(path, _)| path.into())].map(|nvcc| nvcc.and_then(home_of));
        let homes = (beside_nvcc.into_iter().chain(["CUDA_HOME", "CUDA_PATH"].map(variable)).flatten())
            .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
        let in_homes = homes.flat_map(|home| ["lib64", "lib", "bin", "bin/x64"].map(|folder| home.join(folder)));
        // The empty folder leaves the search to the system's loader.
        let folders: Vec<_> = [PathBuf::new()].into_iter().chain(in_homes).collect();

        // A driver runs nothing from a later major version.
        let names = (12..=driver::version().map_or(13, |(major, _)| major)).rev().map(|major| {
            if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
        });
        let names: Vec<_> = names.collect();
        let mut paths = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
        paths.find_map(|path| Self::open(&path).ok()).ok_or_else(|| format!("cannot load {}", names.join(" or ")))
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: this is NVRTC, whose functions have had these signatures since CUDA 11.2.
        unsafe {
            let library = Library::new(path)?;
            let (mut version, mut count) = ((0, 0), 0);
            library.get::<unsafe extern "C" fn(&mut c_int, &mut c_int) -> u32>("nvrtcVersion")?(
                &mut version.0,
                &mut version.1,
            );
            library.get::<unsafe extern "C" fn(&mut c_int) -> u32>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut targets = vec![0; count as usize];
            library.get::<unsafe extern "C" fn(*mut c_int) -> u32>("nvrtcGetSupportedArchs")?(targets.as_mut_ptr());

            // NVRTC opens its other half by name, which fails outside the loader's folders unless it is already loaded.
            let other_half = match version {
                (major, minor) if cfg!(windows) => format!("nvrtc-builtins64_{major}{minor}.dll"),
                (major, minor) => format!("libnvrtc-builtins.so.{major}.{minor}"),
            };
            std::mem::forget(Library::new(path.with_file_name(other_half)));
            Ok(Self { library, path: path.to_owned(), version, targets })
        }
    }

    /// The options for code that runs on `target`, followed by `extra`.
    pub fn options(&self, target: u32, extra: &[&str]) -> Vec<String> {
        let target =
            self.targets.iter().map(|&known| known as u32).filter(|&known| known <= target).max().unwrap_or(target);
        let architecture = format!("--gpu-architecture=sm_{target}");
        let always = [&architecture, "--std=c++17", "--device-as-default-execution-space"];
        // Newer versions keep a second cache, which nobody here could bound or switch off.
        let no_cache = (self.version >= (12, 9)).then_some("--no-cache");
        always.into_iter().chain(no_cache).chain(extra.iter().copied()).map(String::from).collect()
    }

    /// `headers` are pairs of a name and a text.
    pub fn compile(&self, name: &str, source: &str, headers: &[(&str, &str)], options: &[String]) -> Result<Compiled> {
        let [name, source] = [c_string(name)?, c_string(source)?];
        let names = TextList::new(headers.iter().map(|header| header.0))?;
        let texts = TextList::new(headers.iter().map(|header| header.1))?;
        let options = TextList::new(options.iter().map(String::as_str))?;

        type Create = unsafe extern "C" fn(&mut Handle, *const c_char, *const c_char, c_int, Texts, Texts) -> u32;
        let mut program = Program { nvrtc: self, handle: ptr::null_mut() };
        // SAFETY: these are the functions' signatures, and the strings outlive the calls.
        let status = unsafe {
            let create = self.function::<Create>("nvrtcCreateProgram");
            let compile = self.function::<unsafe extern "C" fn(Handle, c_int, Texts) -> u32>("nvrtcCompileProgram");
            match create(&mut program.handle, source.as_ptr(), name.as_ptr(), names.len(), texts.start(), names.start())
            {
                0 => compile(program.handle, options.len(), options.start()),
                failure => failure,
            }
        };
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
        if status != 0 {
            let log = text(program.output("ProgramLog"));
            return Err(Error::Compile { log: if log.is_empty() { self.describe(status) } else { log } });
        }
        Ok(Compiled { ptx: text(program.output("PTX")), cubin: program.output("CUBIN") })
    }

    fn describe(&self, status: u32) -> String {
        // SAFETY: this is the function's signature, and it returns a static string.
        let text = unsafe {
            CStr::from_ptr(self.function::<unsafe extern "C" fn(u32) -> *const c_char>("nvrtcGetErrorString")(status))
        };
        text.to_string_lossy().into_owned()
    }

    /// # Safety
    ///
    /// `F` must be the function's signature.
    unsafe fn function<F>(&self, name: &str) -> Symbol<'_, F> {
        // SAFETY: as the caller promised.
        unsafe { self.library.get(name) }.expect("every NVRTC that `open` accepts has this function")
    }
}

struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl Program<'_> {
    /// Empty if there is no such output.
    fn output(&self, kind: &str) -> Vec<u8> {
        let (nvrtc, mut len) = (self.nvrtc, 0);
        // SAFETY: each kind has this pair of functions, and the second writes as many bytes as the first said.
        unsafe {
            let size =
                nvrtc.function::<unsafe extern "C" fn(Handle, &mut usize) -> u32>(&format!("nvrtcGet{kind}Size"));
            let read = nvrtc.function::<unsafe extern "C" fn(Handle, *mut u8) -> u32>(&format!("nvrtcGet{kind}"));
            size(self.handle, &mut len);
            let mut bytes = vec![0; len];
            if len > 0 {
                read(self.handle, bytes.as_mut_ptr());
            }
            bytes
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the function's signature, and it refuses a null handle.
        unsafe {
            self.nvrtc.function::<unsafe extern "C" fn(&mut Handle) -> u32>("nvrtcDestroyProgram")(&mut self.handle)
        };
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::InvalidArgument { what: "source text", expected: "free of NUL characters" })
}

/// An array of C strings.
struct TextList {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

impl TextList {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
        let texts: Vec<_> = texts.map(c_string).collect::<Result<_>>()?;
        Ok(Self { pointers: texts.iter().map(|text| text.as_ptr()).collect(), _texts: texts })
    }

    fn len(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn start(&self) -> Texts {
        self.pointers.as_ptr()
    }
}
