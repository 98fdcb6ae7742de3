//! Each report against what really happened, and each switch by its effect.

use tempfile::TempDir;
use warpkit::cudarc::driver::DevicePtr;
use warpkit::{Diagnostics, Error, Gpu, Op, RawSlice, Sampling, Slots, reference};

use crate::support::watched::{Watched, assert_has};
use crate::support::{gpu, on_simulator};

fn check_top_k(gpu: &Gpu) {
    let items = Vec::from_iter((0..5000u32).map(|at| at * 7919 % 2003));
    let top = gpu.top_k(&gpu.upload(&items).unwrap(), 3).unwrap();
    assert!(gpu.download(&top.indices).unwrap().iter().map(|&at| at as usize).eq(reference::top_k(&items, 3)));
}

fn card() -> i32 {
    let (major, minor) = gpu().stream().context().compute_capability().unwrap();
    10 * major + minor
}

#[test]
fn a_bad_setting_lists_the_good_ones() {
    let reason = |result: warpkit::Result<Diagnostics>| result.unwrap_err().to_string();
    assert_has(&reason(Diagnostics::default().dump("ptx,lunch")), &["`lunch`", "version, device, images", "memory"]);
    assert_has(&reason(Diagnostics::default().force_policy("topk:threads=128")), &["top_k", "sample"]);
    assert_has(&reason(Diagnostics::default().force_policy("top_k:thread=128")), &["threads", "parts"]);
    assert_has(&reason(Diagnostics::default().exclude_policy("top_k:threads=3")), &["128, 256"]);
    assert_has(&reason(Diagnostics::default().exclude_policy("top_k")), &["ALGORITHM:KNOB=VALUE"]);
    assert!(matches!(gpu().with_diagnostics(Diagnostics::default().force_target(999)), Err(Error::Setting { .. })));
}

kernel_tests! {
    fn version_and_device_are_those_in_use() {
        let watched = Watched::new("version,device,ptx", Diagnostics::default());
        let introduction = watched.take();
        let name = watched.gpu.stream().context().name().unwrap();
        assert_has(&introduction, &[env!("CARGO_PKG_VERSION"), &name, &format!(", sm_{},", card())]);

        // The compiler signs its work.
        watched.gpu.compile("extern \"C\" __global__ void signed_work() {}", &[]).unwrap();
        let nvrtc = introduction.split("NVRTC ").nth(1).unwrap().lines().next().unwrap();
        assert_has(&watched.take(), &[&format!("release {nvrtc},")]);
    }

    fn a_compile_reports_its_options_source_ptx_and_origin() {
        let folder = TempDir::new().unwrap();
        let diagnostics = Diagnostics::default().cache_folder(folder.path()).force_target(75);
        let watched = Watched::new("compile_params,source,ptx,images", diagnostics);
        let source = "extern \"C\" __global__ void NAME() {}";
        watched.gpu.compile(source, &["-DNAME=reported"]).unwrap().load_function("reported").unwrap();
        let options = "warpkit compile_params: kernel: --gpu-architecture=sm_75 --std=c++17";
        let parts = [options, "-DNAME=reported", source, ".target sm_75", ".entry reported", "compiled by NVRTC in"];
        assert_has(&watched.take(), &parts);

        watched.gpu.compile(source, &["-DNAME=reported"]).unwrap();
        assert_eq!(watched.take(), "", "the module is already loaded");
        watched.gpu.compile(source, &["-DNAME=other"]).unwrap().load_function("other").unwrap();
    }

    fn built_in_kernels_come_from_nvrtc_for_a_forced_target() {
        let watched = Watched::new("images,ptx", Diagnostics::default().force_target(75).ignore_images());
        let total = watched.gpu.reduce(&watched.gpu.upload(&[1u32, 2, 3]).unwrap(), Op::Sum).unwrap();
        assert_eq!(watched.gpu.download(&total).unwrap(), [6]);
        let reports = watched.take();
        assert_has(&reports, &["needs NVRTC: the embedded images are ignored", ".target sm_75"]);
        assert_eq!(reports.matches(".entry ").count(), 1, "only the kernel in use is compiled");
    }

    fn the_winning_policy_is_the_one_launched() {
        let tuning = "version = 1
            [[policy]]\nalgorithm = 'top_k'\nrows = [2, 9]\nthreads = 128
            [[policy]]\nalgorithm = 'top_k'\nthreads = 256\nparts = 1
            [[policy]]\nalgorithm = 'top_k'\nthreads = 512\nparts = 1";
        let run = |tuning: &str, diagnostics: warpkit::Result<Diagnostics>, verdicts: &[&str]| {
            let watched = Watched::new("policy,launch", diagnostics.unwrap());
            check_top_k(&watched.gpu.with_tuning(tuning.parse().unwrap()));
            let reports = watched.take();
            assert_has(&reports, verdicts);
            let threads = |after: &str| {
                let (_, rest) = reports.split_once(after).unwrap().1.split_once("threads: ").unwrap();
                rest.split(',').next().unwrap().parse::<u32>().unwrap()
            };
            assert_eq!(threads("winner:"), threads("warpkit launch:"));
            threads("winner:")
        };
        let plain = Diagnostics::default;
        assert_eq!(run(tuning, Ok(plain()), &["another number of rows", "} won", "an earlier entry", "found in"]), 256);
        assert_eq!(run(tuning, plain().exclude_policy("top_k:threads=256"), &["lost: it is excluded"]), 512);
        assert_eq!(run(tuning, plain().force_policy("top_k:threads=128"), &["other knobs are forced"]), 128);
        let large_blocks = plain().exclude_policy("top_k:threads=512,top_k:threads=1024");
        assert_eq!(run("version = 1", large_blocks, &["lost: it is excluded"]), 256);
        let retired = plain().force_policy("top_k:cluster=4").and_then(|forced| forced.exclude_policy("top_k:cluster=1"));
        assert_eq!(run(tuning, retired, &["} won"]), 256, "a retired knob has no effect");
    }

    fn launch_and_memory_give_the_real_arguments_and_sizes() {
        let watched = Watched::new("launch,memory", Diagnostics::default());
        let items = watched.gpu.upload(&[1f32; 30_000]).unwrap();
        assert_has(&watched.take(), &["warpkit memory: buffer: 120000 bytes", "live "]);
        let total = watched.gpu.reduce(&items, Op::Sum).unwrap();
        let [from, to] = [&items, &total].map(|buffer| buffer.device_ptr(watched.gpu.stream()).0);
        let reports = watched.take();
        assert_has(&reports, &["f32", "longest: 30000", &format!("items: {from}"), &format!("results: {to}")]);
        assert_has(&reports, &["buffer: 4 bytes", &format!("budget {},", watched.gpu.pool().stats().budget)]);
    }

    fn skipped_launches_write_nothing() {
        let gpu = gpu();
        let (items, mut total) = (gpu.upload(&[1u32, 2]).unwrap(), gpu.upload(&[7u32]).unwrap());
        let skipping = gpu.with_diagnostics(Diagnostics::default().skip_launches()).unwrap();
        skipping.reduce_into(&items, Op::Sum, &mut total).unwrap();
        assert_eq!(gpu.download(&total).unwrap(), [7]);
    }

    fn slots_stay_sound_when_their_launches_are_skipped() {
        let (gpu, request) = (gpu(), Sampling::greedy().presence_penalty(9.0));
        let skipping = gpu.with_diagnostics(Diagnostics::default().skip_launches()).unwrap();
        let logits = gpu.upload(&[1f32, 3.0]).unwrap();
        let draw = |slots: &mut Slots| gpu.download(&gpu.sample(&logits, slots).unwrap()).unwrap()[0];
        assert_eq!(draw(&mut skipping.slots_with_history(&[request], 2).unwrap()), 1);
        let mut slots = gpu.slots_with_history(&[request], 2).unwrap();
        for due in [1, 0, 1, 1] {
            assert_eq!(draw(&mut slots), due);
            skipping.set_slot(&mut slots, 0, &request).unwrap();
        }
    }

    fn synchronizing_spares_a_capture_and_names_a_faulting_kernel() {
        let gpu = gpu().with_diagnostics(Diagnostics::default().synchronize()).unwrap();
        check_top_k(&gpu);
        let (items, mut total) = (gpu.upload(&[1u32, 2]).unwrap(), gpu.upload(&[0u32]).unwrap());
        // SAFETY: the buffers outlive the graph.
        unsafe { gpu.capture(|gpu| gpu.reduce_into(&items, Op::Sum, &mut total)) }.unwrap().launch().unwrap();
        assert_eq!(gpu.download(&total).unwrap(), [3]);

        // On a real card a fault would end the context for every other test.
        if on_simulator() {
            // SAFETY: the simulator refuses the read.
            let nowhere = unsafe { RawSlice::<u32>::new(gpu.stream().context(), 256, 1) };
            let error = gpu.reduce(&nowhere, Op::Sum).unwrap_err();
            assert!(matches!(&error, Error::Fault { kernel, .. } if kernel.starts_with("reduce")), "{error}");
        }
    }
}
