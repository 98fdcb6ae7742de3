use std::ptr::null_mut;

use warpkit::cudarc::driver::CudaContext;
use warpkit::cudarc::driver::sys::{self, CUcontext, CUresult};
use warpkit::{Error, Gpu, Keep, Order, first, rows};

use crate::support::busy::{Spin, is_busy};
use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::process::alone;

kernel_tests! {
    fn a_buffer_comes_back_as_it_went() {
        let gpu = gpu();
        for items in [&[][..], &[1u32, 2, 3]] {
            assert_eq!(gpu.download(&gpu.upload(items).unwrap()).unwrap(), items);
        }
    }

    fn a_slice_lies_within_its_buffer() {
        let gpu = gpu();
        let mut items = gpu.upload(&[1u16, 2, 3]).unwrap();
        assert_eq!(gpu.download(&items.slice(1..).unwrap()).unwrap(), [2, 3]);
        assert_eq!(gpu.download(&items.slice_mut(..=1).unwrap()).unwrap(), [1, 2]);
        assert_eq!(gpu.download(&items.slice(3..).unwrap()).unwrap(), []);
        assert_refused(items.slice(4..), "a slice's start");
        assert!(matches!(items.slice(..4), Err(Error::TooLarge { .. })));
        assert!(matches!(items.slice_mut(..=usize::MAX), Err(Error::TooLarge { .. })));
    }

    fn a_download_can_be_of_one_item_or_of_a_count() {
        let gpu = gpu();
        let items = gpu.upload(&[1u16, 2, 3]).unwrap();
        assert_eq!(gpu.download_one(&items.slice(2..).unwrap()).unwrap(), 3);
        assert_eq!(gpu.download_counted(&items).unwrap(), [1, 2, 3]);
        assert_eq!(gpu.download_counted(first(&items, &gpu.upload(&[2u32]).unwrap())).unwrap(), [1, 2]);
        assert_eq!(gpu.download_counted(first(&items, &gpu.upload(&[1u64 << 32]).unwrap())).unwrap(), [1, 2, 3]);
        assert_refused(gpu.download_one(&items), "the buffer");
        assert_refused(gpu.download_counted(rows(&items, 1)), "a column");
        assert_refused(gpu.download_counted(first(&items, &gpu.zeros::<u32>(0).unwrap())), "the count");
    }

    fn a_selection_stands_for_its_counted_items() {
        let gpu = gpu();
        let (items, flags) = (gpu.upload(&[9, 0, 7, 8]).unwrap(), gpu.upload(&[1, 0, 1, 1]).unwrap());
        let mut kept = gpu.select(&items, Keep::flags(&flags)).unwrap();
        gpu.sort(&mut kept, Order::ASCENDING).unwrap();
        assert_eq!(gpu.download_counted(&kept).unwrap(), [7, 8, 9]);
    }

    fn a_copy_to_another_gpu_outlasts_its_source() {
        let (source, target) = (gpu(), gpu());
        for items in [&[][..], &[7u32; 1000]] {
            let copy = source.copy_to(&source.upload(items).unwrap(), &target).unwrap();
            let _next = source.upload(&[9u32; 1000]).unwrap();
            assert_eq!(target.download(&copy).unwrap(), items);
        }
        let items = source.zeros::<u32>(4).unwrap();
        for captured in [&source, &target] {
            // SAFETY: no graph is made.
            let refused = unsafe { captured.capture(|_| source.copy_to(&items, &target).map(drop)) };
            assert!(matches!(refused, Err(Error::Capturing { .. })));
        }
    }
}

#[test]
#[ignore = "needs a real GPU"]
fn gpu_only_a_copy_to_a_busy_context_holds_what_its_source_held() {
    alone(|| {
        let source = gpu();
        let (device, mut handle) = (source.stream().context().cu_device(), null_mut());
        // SAFETY: this is the function's signature, and cudarc takes over the new context. It declares the function
        // only for some of its CUDA versions.
        let context = unsafe {
            type Create = unsafe extern "C" fn(&mut CUcontext, u32, sys::CUdevice) -> CUresult;
            sys::culib().get::<Create>("cuCtxCreate_v2").unwrap()(&mut handle, 0, device).result().unwrap();
            CudaContext::from_raw_context(0, device, handle).unwrap()
        };
        let (target, spin) = (Gpu::on(context.new_stream().unwrap()).unwrap(), Spin::load(&context));
        drop(target.zeros::<u32>(1000).unwrap());
        let sevens = source.upload(&[7u32; 1000]).unwrap();

        spin.launch(target.stream());
        let copy = source.copy_to(&sevens, &target).unwrap();
        assert!(is_busy(target.stream()), "the copy made the host wait");
        drop(sevens);
        let _nines = source.upload(&[9u32; 1000]).unwrap();
        assert_eq!(target.download(&copy).unwrap(), [7; 1000]);
    });
}
