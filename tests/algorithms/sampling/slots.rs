//! Bounded histories, stop tokens, forks, and setting many slots at once.

use warpkit::memory::{Budget, CachingPool, Pool};
use warpkit::{Error, Gpu, History, Index, Sampling, Slots, reference, rows};

use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::Pattern;

const NONE: u32 = u32::NONE;

/// Each slot's tokens over some steps, all from the same row.
fn draw(gpu: &Gpu, slots: &mut Slots, row: &[f32], steps: usize) -> Vec<Vec<u32>> {
    let (logits, mut replies) = (gpu.upload(&row.repeat(slots.len())).unwrap(), vec![Vec::new(); slots.len()]);
    for _ in 0..steps {
        let tokens = gpu.download(&gpu.sample(rows(&logits, row.len()), &mut *slots).unwrap()).unwrap();
        replies.iter_mut().zip(tokens).for_each(|(reply, token)| reply.push(token));
    }
    replies
}

/// The reference's tokens after the history's own output.
fn reply_on_cpu(row: &[f32], request: Sampling, history: History, steps: usize) -> Vec<u32> {
    let mut output = history.output.to_vec();
    for position in request.position..request.position + steps as u64 {
        let logits = reference::adjust_logits(row, &request, &history.output(&output), None).unwrap();
        output.push(reference::sample(&logits, &request.position(position)).unwrap().unwrap() as u32);
    }
    output.split_off(history.output.len())
}

kernel_tests! {
    fn smoke_many_slots_are_set_at_once_and_forked() {
        let (gpu, row) = (gpu(), Pattern::Bell.items::<f32>(300, 1));
        let (request, prompt) = (Sampling::seeded(3).top_k(4).frequency_penalty(0.2).repetition_penalty(1.1), Vec::from_iter(100..140));
        let history = History::of_prompt(&prompt).bias(&[(7, 3.0)]);
        for capacity in [50, 300] {
            let mut slots = gpu.slots_with_bounded_history(&[Sampling::greedy(); 3], row.len(), capacity).unwrap();
            let other = Sampling::seeded(4).presence_penalty(0.5);
            gpu.set_slots(&mut slots, &[(2, request, history), (0, other, History::of_prompt(&prompt[..9]))]).unwrap();
            let before = draw(&gpu, &mut slots, &row, 4);
            assert_eq!(before[0], reply_on_cpu(&row, other, History::of_prompt(&prompt[..9]), 4));
            assert_eq!(before[1], [reference::argmax(&row).unwrap() as u32; 4]);

            gpu.fork_slot(&mut slots, 2, 0, 99).unwrap();
            let (after, mut child) = (draw(&gpu, &mut slots, &row, 4), request.position(4));
            child.seed = 99;
            assert_eq!([&before[2][..], &after[2]].concat(), reply_on_cpu(&row, request, history, 8));
            assert_eq!(after[0], reply_on_cpu(&row, child, history.output(&before[2]), 4));
        }
    }

    fn slots_without_histories_are_set_and_forked_too() {
        let (gpu, row, request) = (gpu(), Pattern::Bell.items::<f32>(40, 1), Sampling::seeded(3).temperature(4.0));
        let mut slots = gpu.slots(&[Sampling::greedy(); 2]).unwrap();
        gpu.set_slots(&mut slots, &[(1, request, History::default())]).unwrap();
        gpu.set_slots(&mut slots, &[]).unwrap();
        draw(&gpu, &mut slots, &row, 1);
        gpu.fork_slot(&mut slots, 1, 0, request.seed).unwrap();
        assert_eq!(draw(&gpu, &mut slots, &row, 3), vec![reply_on_cpu(&row, request.position(1), History::default(), 3); 2]);
    }

    fn stop_tokens_are_banned_until_the_output_is_long_enough() {
        let (gpu, row) = (gpu(), [1.0, 5.0, 4.0, 3.0]);
        // Being a stop token does not make it one that the repetition penalty counts.
        let request = Sampling::greedy().repetition_penalty(1.3);
        let history = History::default().stop(&[1, 3]).output(&[0, NONE]).min_tokens(3);
        let mut slots = gpu.slots_with_history(&[request], 4).unwrap();
        gpu.set_history(&mut slots, 0, &history).unwrap();
        assert_eq!(draw(&gpu, &mut slots, &row, 3), [[2, 2, 1]]);
        assert_eq!(reply_on_cpu(&row, request, history, 3), [2, 2, 1]);
    }

    fn a_full_slot_gives_none_until_it_is_set_again() {
        let (gpu, row, request) = (gpu(), [4.0, 3.0, 2.0, 1.0], Sampling::greedy().presence_penalty(9.0));
        let mut slots = gpu.slots_with_bounded_history(&[request; 2], 4, 3).unwrap();
        gpu.set_history(&mut slots, 1, &History::of_prompt(&[3, 3, 0])).unwrap();
        assert_eq!(draw(&gpu, &mut slots, &row, 4), [[0, 1, 2, NONE], [0, 1, NONE, NONE]]);
        gpu.set_slot(&mut slots, 0, &request).unwrap();
        assert_eq!(draw(&gpu, &mut slots, &row, 1), [[0], [NONE]]);
    }

    fn rows_that_share_a_slot_cannot_overfill_it() {
        let (gpu, vocabulary) = (gpu(), 12);
        // Rows i and i + 12 both draw token i.
        let logits = Vec::from_iter((0..24 * vocabulary).map(|at| f32::from(at / vocabulary % 12 == at % vocabulary)));
        let (logits, map) = (gpu.upload(&logits).unwrap(), gpu.zeros(24).unwrap());
        let mut slots = gpu.slots_with_bounded_history(&[Sampling::greedy(); 2], vocabulary, 2).unwrap();
        let tokens = gpu.sample(rows(&logits, vocabulary), slots.mapped(&map)).unwrap();
        assert!(gpu.download(&tokens).unwrap().into_iter().eq((0..12).chain(0..12)));
        assert_eq!(draw(&gpu, &mut slots, &[0.0; 12], 1), [[NONE], [0]]);
    }

    fn bounded_histories_take_little_memory() {
        let gpu = gpu();
        let pool = Pool::new(CachingPool::new(gpu.stream().context(), Budget::Bytes(1 << 30)).unwrap()).unwrap();
        let _slots = gpu.with_pool(&pool).unwrap().slots_with_bounded_history(&[Sampling::greedy(); 8], 151_936, 8192).unwrap();
        assert!(pool.stats().live / 8 < 190_000, "{}", pool.stats());
    }

    fn a_refused_call_changes_no_slot() {
        let (gpu, greedy, empty) = (gpu(), Sampling::greedy(), History::default());
        let mut slots = gpu.slots_with_bounded_history(&[greedy; 2], 4, 2).unwrap();
        let banning = (0, greedy, empty.bias(&[(0, f32::NEG_INFINITY)]));
        assert_refused(gpu.set_slots(&mut slots, &[banning, (0, greedy, empty)]), "the slots to set");
        assert_refused(gpu.set_slots(&mut slots, &[banning, (2, greedy, empty)]), "a slot's index");
        assert_refused(gpu.set_slots(&mut slots, &[banning, (1, greedy, empty.stop(&[4]))]), "a stop token");
        for history in [History::of_prompt(&[0, 1]).stop(&[2]), empty.min_tokens(1 << 31)] {
            assert!(matches!(gpu.set_slots(&mut slots, &[banning, (1, greedy, history)]), Err(Error::TooLarge { .. })));
        }
        assert_refused(gpu.fork_slot(&mut slots, 1, 1, 0), "the slot to fork into");
        assert_refused(gpu.fork_slot(&mut slots, 2, 1, 0), "a slot's index");
        assert_eq!(draw(&gpu, &mut slots, &[0.0; 4], 1), [[0], [0]]);

        assert_refused(gpu.slots_with_bounded_history(&[greedy], 4, 0), "a history's capacity");
        assert_refused(gpu.set_slots(&mut gpu.slots(&[greedy]).unwrap(), &[banning]), "the slots");
    }
}
