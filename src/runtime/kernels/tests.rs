use super::*;
use crate::Diagnostics;
use crate::runtime::modules::ALL;

fn gpu(diagnostics: Diagnostics) -> Gpu {
    warpkit_sim::install_if_no_gpu();
    Gpu::new(0).unwrap().with_diagnostics(diagnostics).unwrap()
}

#[test]
fn only_the_named_kernel_is_kept() {
    let source = "#include <a>\nWARPKIT_KERNEL(ab, A, (1),\n  f<u8>)\nWARPKIT_KERNEL(a, A, (1),\n  g)\nint x;\n";
    assert_eq!(with_one_kernel(source, "a"), "#include <a>\nWARPKIT_KERNEL(a, A, (1),\n  g)\nint x;\n");
}

#[test]
#[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
fn nvrtc_accepts_the_headers_of_every_entry_point() {
    let gpu = gpu(Diagnostics::default());
    for module in ALL {
        gpu.compile(&with_one_kernel(module.source, ""), &[]).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
#[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
fn an_image_that_the_driver_refuses_is_compiled_instead() {
    let lines = Arc::new(Mutex::new(String::new()));
    let sink = lines.clone();
    let gpu = gpu(Diagnostics::default().dump("images").unwrap().sink(move |line| *sink.lock().unwrap() += line));
    let image = Image { target: gpu.device.target, fatbin: b".version 99.9\n.target sm_999\n.address_size 64\n\0" };
    let source = "extern \"C\" __global__ void refused() {}";
    let module = Box::leak(Box::new(Module { name: "refused", source, images: vec![image].leak() }));
    assert_eq!(gpu.built_in_kernel(module, format_args!("refused")).unwrap().name(), "refused");
    assert!(lines.lock().unwrap().contains("refused needs NVRTC: the driver refused the image"));
}
