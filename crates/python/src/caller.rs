//! The caller's side of a call: its library of arrays, that library's current stream, and the results.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTypeInfo, intern};

use crate::call::Object;
use crate::error::{Error, Result};
use crate::queue::Queue;

/// One call, on the library and the device of its first array. Optional arrays, or None, follow by name.
#[pyclass(name = "Call", module = "warpkit._native")]
pub struct Caller {
    /// A `Library` of `_libraries.py`.
    #[pyo3(get)]
    library: Py<PyAny>,
    like: Py<PyAny>,
    /// False while PyTorch traces an operator. Its tensors then have no memory, and their sizes may be symbols.
    is_real: bool,
    is_torch: bool,
    results: Vec<Py<PyAny>>,
    is_given_out: bool,
}

#[pymethods]
impl Caller {
    #[new]
    #[pyo3(signature = (name, first, /, **optional))]
    fn from_python(name: &str, first: Object, optional: Option<&Bound<PyDict>>) -> Result<Self> {
        static IS_TRACING: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = first.py();
        let is_tracing = IS_TRACING.import(py, "warpkit._libraries", "is_tracing")?.call_method0(intern!(py, "get"))?;
        let caller = Self::new(name, first, !is_tracing.is_truthy()?)?;
        for (name, array) in optional.into_iter().flatten().filter(|(_, array)| !array.is_none()) {
            caller.check(name.extract()?, &array)?;
        }
        Ok(caller)
    }

    /// Refuses anything but another array of the call's library.
    pub fn check(&self, name: &str, array: Object) -> Result {
        if !array.get_type().is(self.like.bind(array.py()).get_type()) && !library_of(array)?.is(&self.library) {
            let kind = array.get_type().name()?;
            return Err(Error::of_type(format!("{name} must be of the same library as the other arrays, not {kind}")));
        }
        if self.is_real && self.is_torch { check_tensor(name, array) } else { Ok(()) }
    }

    /// An array of each shape and type: those of `out`, or else new ones.
    #[pyo3(signature = (out, *wanted))]
    fn outputs(&mut self, out: Option<Object>, wanted: Vec<(Bound<PyAny>, String)>) -> Result<&[Py<PyAny>]> {
        for (number, (shape, dtype)) in wanted.iter().enumerate() {
            self.output(one_of(out, number, wanted.len())?.as_ref(), shape, dtype)?;
        }
        Ok(&self.results)
    }

    /// Adds a result: `out` if it has this shape and type, or a new array if it is None.
    pub fn output(&mut self, out: Option<Object>, shape: Object, dtype: &str) -> Result<&Py<PyAny>> {
        let py = shape.py();
        match out {
            Some(out) => self.take(out).and_then(|()| check_fits(out, shape, dtype))?,
            None => {
                self.results.push(self.library.call_method1(py, intern!(py, "empty"), (&self.like, shape, dtype))?)
            }
        }
        Ok(self.results.last().expect("one has been added"))
    }

    /// Calls `native` with the current queue, and returns the outputs as the caller's kind of array.
    #[pyo3(signature = (native, *arguments))]
    fn run<'py>(&self, native: Object<'_, 'py>, mut arguments: Vec<Bound<'py, PyAny>>) -> Result<Vec<Py<PyAny>>> {
        let py = native.py();
        if self.is_real {
            arguments.insert(0, self.queue(py)?.into_any());
            native.call1(PyTuple::new(py, arguments)?)?;
        }
        self.finish(py)
    }
}

impl Caller {
    pub fn new(name: &str, first: Object, is_real: bool) -> Result<Self> {
        let library = library_of(first)?;
        if library.is_none() {
            let (kinds, kind) = ("PyTorch, CuPy or the array API standard", first.get_type().name()?);
            return Err(Error::of_type(format!("{name} must be an array of {kinds}, not {kind}")));
        }
        let is_torch = library.getattr(intern!(first.py(), "is_torch"))?.is_truthy()?;
        let (library, like) = (library.unbind(), first.clone().unbind());
        let caller = Self { library, like, is_real, is_torch, results: Vec::new(), is_given_out: false };
        caller.check(name, first).map(|()| caller)
    }

    /// Where work goes just now.
    pub fn queue<'py>(&self, py: Python<'py>) -> Result<Bound<'py, Queue>> {
        let queue = self.library.bind(py).call_method1(intern!(py, "queue_for"), (&self.like,))?;
        Ok(queue.cast_into().map_err(PyErr::from)?)
    }

    /// Adds the caller's own array as a result, whatever its shape and type.
    pub fn take(&mut self, out: Object) -> Result {
        self.is_given_out = true;
        self.check("out", out).map(|()| self.results.push(out.clone().unbind()))
    }

    /// The results, once they are filled.
    pub fn finish(&self, py: Python) -> Result<Vec<Py<PyAny>>> {
        let finish = |result: &Py<PyAny>| match self.is_given_out {
            true => Ok(result.clone_ref(py)),
            false => Ok(self.library.call_method1(py, intern!(py, "finish"), (&self.like, result))?),
        };
        self.results.iter().map(finish).collect()
    }
}

/// One array of an `out` that must be a tuple of `count`.
pub fn one_of<'py>(out: Option<Object<'_, 'py>>, number: usize, count: usize) -> Result<Option<Bound<'py, PyAny>>> {
    let Some(out) = out else { return Ok(None) };
    if !(PyTuple::is_type_of(out) || PyList::is_type_of(out)) || out.len()? != count {
        return Err(Error::of_type(format!("out must be a tuple of {count} arrays")));
    }
    Ok(Some(out.get_item(number)?))
}

fn check_fits(out: Object, shape: Object, dtype: &str) -> Result {
    static DTYPE_NAME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = out.py();
    let its_shape = out.getattr(intern!(py, "shape"))?;
    if !its_shape.eq(shape)? {
        let its_shape = PyTuple::type_object(py).call1((its_shape,))?;
        return Err(Error::of_value(format!("out must have the shape {shape}, not {its_shape}")));
    }
    let dtype_name = DTYPE_NAME.import(py, "warpkit._arguments", "dtype_name")?;
    let its_dtype = dtype_name.call1((out.getattr(intern!(py, "dtype"))?,))?;
    if its_dtype.extract::<&str>()? != dtype {
        return Err(Error::of_type(format!("out must be {dtype}, not {its_dtype}")));
    }
    Ok(())
}

/// Python's None, for anything but an array.
fn library_of<'py>(array: Object<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    static LIBRARY_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    LIBRARY_OF.import(array.py(), "warpkit._libraries", "library_of")?.call1((array.get_type(),))
}

/// Refuses a PyTorch tensor that means more than its DLPack tensor says.
fn check_tensor(name: &str, tensor: Object) -> Result {
    static STRIDED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
        py.import("warpkit._libraries")?.call_method1("check_no_gradient", (name, tensor))?;
    }
    if !tensor.getattr(intern!(py, "layout"))?.is(STRIDED.import(py, "torch", "strided")?)
        || tensor.getattr(intern!(py, "is_nested"))?.is_truthy()?
        || tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?
    {
        return Err(Error::of_value(format!(
            "{name} must be a dense tensor, and not sparse, nested or lazily negated"
        )));
    }
    // If a view's storage is freed, as FSDP does, DLPack gives its offset as its address.
    let number = |method| tensor.call_method0(method)?.extract::<u64>();
    let offset = number(intern!(py, "storage_offset"))?;
    if offset > 0
        && number(intern!(py, "data_ptr"))? == offset * number(intern!(py, "element_size"))?
        && number(intern!(py, "numel"))? > 0
    {
        return Err(Error::of_value(format!("{name} must have memory, but its storage has none")));
    }
    Ok(())
}
