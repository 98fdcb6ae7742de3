//! Ranks that disagree, fall behind or leave.

use std::time::Duration;

use warpkit::ranks::{Group, RanksError};
use warpkit::{Error, Op, Order, rows};

use super::{groups, on_each_rank};
use crate::support::gpu;

fn disagreement<T>(outcome: warpkit::Result<T>) -> Option<(&'static str, usize)> {
    match outcome {
        Err(Error::Ranks(RanksError::Disagreement { what, rank, .. })) => Some((what, rank)),
        _ => None,
    }
}

kernel_tests! {
    fn every_rank_learns_of_a_disagreement_and_the_group_still_works() {
        on_each_rank(3, |group| {
            let is_odd = group.rank() == 2;
            assert_eq!(disagreement(group.plan_top_k::<f32>(4, 9, 2 + usize::from(is_odd))), Some(("k", 2)));
            assert_eq!(disagreement(group.plan_top_k::<f32>(group.rank(), 9, 2)), Some(("the number of rows", 1)));
            let types = if is_odd { disagreement(group.plan_top_k::<u32>(1, 9, 2)) } else { disagreement(group.plan_top_k::<f32>(1, 9, 2)) };
            assert_eq!(types, Some(("the items' type", 2)));
            let kinds = if is_odd { disagreement(group.plan_sort::<f32, ()>(9, Order::ASCENDING)) } else { disagreement(group.plan_top_k::<f32>(1, 9, 2)) };
            assert_eq!(kinds, Some(("the kind of plan", 2)));
            assert!(group.plan_top_k::<f32>(1, 9, 2).is_ok() && !group.is_aborted());
        });
    }

    fn a_refused_run_can_be_tried_again() {
        on_each_rank(2, |group| {
            let (gpu, plan) = (group.gpu(), group.plan_reduce::<u32, u32>(2, 3, Op::Sum).unwrap());
            let (items, mut sums) = (gpu.upload(&[1u32, 2, 3, 4, 5, 6]).unwrap(), gpu.zeros(2).unwrap());
            if group.rank() == 1 {
                assert!(matches!(plan.run(rows(&items, 2), &mut sums), Err(Error::WrongLength { expected: 3, .. })));
                assert!(matches!(plan.run(rows(&items, 3), &mut gpu.zeros(1).unwrap()), Err(Error::WrongLength { .. })));
            }
            plan.run(rows(&items, 3), &mut sums).unwrap();
            assert_eq!(gpu.download(&sums).unwrap(), [12, 30]);
        });
    }

    fn a_rank_that_leaves_ends_the_others_with_an_error() {
        on_each_rank(3, |group| {
            let (gpu, plan) = (group.gpu(), group.plan_reduce::<u32, u32>(1, 1, Op::Sum).unwrap());
            if group.rank() != 1 {
                let outcome = plan.run(&gpu.zeros(1).unwrap(), &mut gpu.zeros(1).unwrap());
                assert!(matches!(outcome, Err(Error::Ranks(RanksError::Aborted))) && group.is_aborted());
            }
        });
    }

    fn a_rank_that_does_not_come_is_a_timeout() {
        let groups = groups(2, Duration::from_millis(20));
        assert!(matches!(groups[0].plan_top_k::<f32>(1, 1, 1), Err(Error::Ranks(RanksError::Timeout { .. }))));
        assert!(matches!(groups[0].wait(), Err(Error::Ranks(RanksError::Aborted))));
        assert!(matches!(groups[1].plan_top_k::<f32>(1, 1, 1), Err(Error::Ranks(RanksError::Aborted))));
    }

    fn ranks_that_run_different_plans_touch_no_other_memory() {
        on_each_rank(2, |group| {
            let (gpu, count) = (group.gpu(), 1 + 99 * group.rank());
            let plans = [1, 100].map(|rows| group.plan_reduce::<u32, u32>(rows, 1, Op::Sum).unwrap());
            let outcome = plans[group.rank()].run(rows(&gpu.zeros(count).unwrap(), 1), &mut gpu.zeros(count).unwrap());
            assert!(matches!(outcome, Err(Error::Ranks(RanksError::Aborted))));
        });
    }
}

#[test]
fn ranks_need_streams_of_their_own() {
    let gpu = gpu();
    assert!(matches!(Group::in_process(&[gpu.clone(), gpu], Duration::MAX), Err(Error::InvalidArgument { .. })));
}

#[test]
fn nccl_gives_a_name_or_says_what_to_install() {
    let _driver = gpu();
    match warpkit::ranks::NcclId::new() {
        Ok(id) => assert_ne!(id.0, [0; 128]),
        Err(error) => {
            assert!(matches!(error, Error::Ranks(RanksError::NoNccl { .. })) && error.to_string().contains("libnccl"))
        }
    }
}
