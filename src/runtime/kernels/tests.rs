use super::*;
use crate::runtime::modules::HEADERS;

fn with_loader(settings: &Settings, test: impl FnOnce(Loader)) {
    warpkit_sim::install_if_no_gpu();
    let context = &CudaContext::new(0).unwrap();
    test(Loader {
        context,
        kernels: &Kernels::of(context),
        device: &Device::query(&context.default_stream(), None).unwrap(),
        settings,
    });
}

#[test]
fn only_the_named_kernel_is_kept() {
    let source = "#include <a>\nWARPKIT_KERNEL(ab, A, (1),\n  f<u8>)\nWARPKIT_KERNEL(a, A, (1),\n  g)\nint x;\n";
    assert_eq!(with_one_kernel(source, "a"), "#include <a>\nWARPKIT_KERNEL(a, A, (1),\n  g)\nint x;\n");
}

/// They are an extension of C++, which NVRTC 12.4 lacks.
#[test]
fn no_header_has_an_anonymous_struct() {
    for (path, source) in HEADERS {
        assert!(!source.contains("struct {"), "{path}");
    }
}

#[test]
#[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
fn nvrtc_accepts_the_headers_of_every_entry_point() {
    with_loader(&Settings::default(), |loader| {
        for module in ALL {
            loader.compile(&with_one_kernel(module.source, ""), &[]).unwrap_or_else(|error| panic!("{error}"));
        }
    });
}

#[test]
#[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
fn the_headers_compile_alone_and_all_together() {
    let includes = Vec::from_iter(HEADERS.iter().map(|(path, _)| format!("#include <{path}>\n")));
    let together = [includes.concat(), includes.iter().rev().cloned().collect()];
    with_loader(&Settings::default(), |loader| {
        for source in includes.iter().chain(&together) {
            loader.compile(source, &[]).unwrap_or_else(|error| panic!("{source}{error}"));
        }
    });
}

#[test]
#[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
fn an_image_that_the_driver_refuses_is_compiled_instead() {
    let lines = Arc::new(Mutex::new(String::new()));
    let sink = lines.clone();
    let mut settings = Settings::default();
    settings.dump.enable("images").unwrap();
    settings.dump.sink = Some(Arc::new(move |line| *sink.lock().unwrap() += line));
    with_loader(&settings, |loader| {
        let image =
            Image { target: loader.device.target, fatbin: b".version 99.9\n.target sm_999\n.address_size 64\n\0" };
        let source = "extern \"C\" __global__ void refused() {}";
        let module = Box::leak(Box::new(Module { name: "refused", source, images: vec![image].leak() }));
        assert_eq!(loader.built_in_kernel(Entry::<()>::new(module, "refused")).unwrap().name(), "refused");
    });
    assert!(lines.lock().unwrap().contains("refused needs NVRTC: the driver refused the image"));
}
