use crate::support::gpu;

kernel_tests! {
    fn a_buffer_comes_back_as_it_went() {
        let gpu = gpu();
        for items in [&[][..], &[1u32, 2, 3]] {
            assert_eq!(gpu.download(&gpu.upload(items).unwrap()).unwrap(), items);
        }
    }
}
