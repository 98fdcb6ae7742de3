//! GPU reduce, scan, sort and top-k for cudarc.
