//! What each subcommand computes.

use warpkit::{Sampling, f16, reference};

use crate::common::{Folder, npy};

const TWO_ROWS: [f32; 6] = [0.5, 2.0, -1.0, 3.0, 1.0, 3.0];

kernel_tests! {
    fn top_k_prints_or_saves() {
        let folder = Folder::with_floats("(2, 1, 3)", &TWO_ROWS);
        assert_eq!(folder.run("top-k in.npy -k 2"), "1:2.0 0:0.5\n0:3.0 2:3.0\n");
        assert_eq!(folder.run("top-k in.npy -k 2 --smallest --values v.npy --indices i.npy"), "");
        assert_eq!(folder.load::<f32>("v.npy"), (vec![2, 1, 2], vec![-1.0, 0.5, 1.0, 3.0]));
        assert_eq!(folder.load::<u32>("i.npy"), (vec![2, 1, 2], vec![2, 0, 1, 0]));
        folder.assert_fails("top-k in.npy -k 4", "a row has only 3 items");
    }

    fn sample_gives_row_r_the_seed_plus_r() {
        let bytes = include_bytes!("../../data/logits.npy");
        let folder = Folder::with(bytes);
        folder.run("sample in.npy --temperature 1.5 -k 40 --top-p 0.95 --min-p 0.01 --seed 7 --out t.npy");
        let (shape, logits) = folder.load::<f16>("in.npy");
        let expected = logits.chunks(shape[1] as usize).zip(7..).map(|(row, seed)| {
            let request = Sampling::seeded(seed).temperature(1.5).top_k(40).top_p(0.95).min_p(0.01);
            reference::sample(row, &request).unwrap().unwrap() as u32
        });
        assert_eq!(folder.load("t.npy"), (vec![4], expected.collect()));
    }

    fn sample_goes_on_counting_rows_in_its_next_batch() {
        const ROWS: usize = 4096 + 40;
        let logits = Vec::from_iter((0..2 * ROWS).map(|at| (at % 7) as f32 / 4.0));
        let folder = Folder::with_floats(&format!("({ROWS}, 2)"), &logits);
        folder.run("sample in.npy -k 2 --seed 3 --out t.npy");
        let draw = |(row, seed)| reference::sample(row, &Sampling::seeded(seed).top_k(2)).unwrap().unwrap() as u32;
        assert_eq!(folder.load("t.npy"), (vec![ROWS as u64], logits.chunks(2).zip(3..).map(draw).collect()));
    }

    fn sample_flags_bad_rows_and_refuses_bad_options() {
        let folder = Folder::with(&npy("'<f8'", "False", "(2, 2)", &[0.0, f64::NAN, 1.0, 2.0]));
        assert_eq!(folder.run("sample in.npy --temperature 0"), "none\n1\n");
        folder.assert_fails("sample in.npy --temperature -1", "temperature must be");
        folder.assert_fails("sample in.npy --top-p 1.5", "top_p must be");
        Folder::with(&npy("'<i4'", "False", "(1,)", &[1])).assert_fails("sample in.npy", "must be floats");
    }

    fn sort_is_stable_both_ways() {
        let folder = Folder::with_floats("(2, 3)", &TWO_ROWS);
        assert_eq!(folder.run("sort in.npy"), "-1.0 0.5 2.0\n1.0 3.0 3.0\n");
        folder.run("sort in.npy --descending --values v.npy --indices i.npy");
        assert_eq!(folder.load::<f32>("v.npy"), (vec![2, 3], vec![2.0, 0.5, -1.0, 3.0, 3.0, 1.0]));
        assert_eq!(folder.load::<u32>("i.npy"), (vec![2, 3], vec![1, 0, 2, 0, 2, 1]));
    }

    fn reduce_drops_the_last_axis() {
        let folder = Folder::with_floats("(2, 3)", &TWO_ROWS);
        let results = ["sum", "min", "max", "argmin", "argmax"].map(|op| folder.run(&format!("reduce in.npy --op {op}")));
        assert_eq!(results, ["1.5\n7.0\n", "-1.0\n1.0\n", "2.0\n3.0\n", "2\n1\n", "1\n0\n"]);
        let folder = Folder::with_floats("(6,)", &TWO_ROWS);
        folder.run("reduce in.npy --op sum --out total.npy");
        assert_eq!(folder.load::<f32>("total.npy"), (vec![], vec![8.5]));
    }

    fn scan_sums_each_row() {
        let folder = Folder::with_floats("(2, 3)", &TWO_ROWS);
        assert_eq!(folder.run("scan in.npy"), "0.5 2.5 1.5\n3.0 4.0 7.0\n");
        folder.run("scan in.npy --exclusive --out sums.npy");
        assert_eq!(folder.load::<f32>("sums.npy"), (vec![2, 3], vec![0.0, 0.5, 2.5, 0.0, 3.0, 4.0]));
    }

    fn empty_axes_keep_their_shape() {
        let no_rows = Folder::with_floats("(0, 5)", &[]);
        no_rows.run("top-k in.npy -k 2 --values v.npy");
        assert_eq!(no_rows.load::<f32>("v.npy"), (vec![0, 2], vec![]));
        let no_columns = Folder::with_floats("(2, 0)", &[]);
        assert_eq!(no_columns.run("top-k in.npy -k 0"), "\n\n");
        assert_eq!(no_columns.run("sort in.npy"), "\n\n");
        assert_eq!(no_columns.run("scan in.npy"), "\n\n");
        assert_eq!(no_columns.run("reduce in.npy --op sum"), "0.0\n0.0\n");
        assert_eq!(no_columns.run("reduce in.npy --op argmax"), "none\nnone\n");
        assert_eq!(no_columns.run("sample in.npy"), "none\nnone\n");
    }
}
