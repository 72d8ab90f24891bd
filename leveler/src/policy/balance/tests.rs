//! The balancer against a model of a shared resource.

use proptest::prelude::*;

use super::*;
use crate::policy::rate::Rate;

const STEP: f64 = 0.25;
const DISK: Lever = Lever::DiskLimit(Device(8, 0));

/// Divides `capacity` by weight, within each task's limit and the most that one can use.
fn served(settings: &[Setting], capacity: f64, most: f64) -> Vec<f64> {
    let at = |pace: f64| {
        settings.iter().map(move |setting| match *setting {
            Setting::DiskLimit { bytes, .. } => pace.min(bytes).min(most),
            other => (pace * other.share()).min(most),
        })
    };
    let paces = (1..20_000).map(|step| f64::from(step) * capacity / 2000.0);
    at(paces.take_while(|pace| at(*pace).sum::<f64>() <= capacity).last().unwrap()).collect()
}

struct Run {
    seconds: f64,
    changes: usize,
}

/// `noise` is the greatest relative error in the estimates of work left.
fn run(lever: Lever, work: &[f64], capacity: impl Fn(f64) -> f64, most: f64, noise: f64) -> Run {
    let runner = |&work_left| Runner { work_left, rate: 0.0, peak: 0.0, setting: Setting::Natural };
    let mut tasks: Vec<_> = work.iter().map(|work| (runner(work), Rate::default())).collect();
    let (mut balancer, mut run) = (Balancer::new(lever), Run { seconds: 0.0, changes: 0 });
    while !tasks.is_empty() {
        let before: Vec<_> = tasks.iter().map(|(task, _)| task.setting).collect();
        let rates = served(&before, capacity(run.seconds), most);
        run.seconds += STEP;
        for ((task, meter), rate) in tasks.iter_mut().zip(rates) {
            task.work_left -= rate * STEP;
            meter.observe(run.seconds, -task.work_left);
            (task.rate, task.peak) = (meter.get(), task.peak.max(meter.get()));
        }
        tasks.retain(|(task, _)| task.work_left > 0.0);
        let seen = tasks.iter().zip(1..).map(|((task, _), index)| {
            let error = noise * (run.seconds * 37.0 * f64::from(index)).sin();
            Runner { work_left: task.work_left * (1.0 + error), ..*task }
        });
        if let Some(plan) =
            balancer.step(run.seconds, &seen.collect::<Vec<_>>(), Outside::default())
        {
            run.changes += usize::from(plan.settings.iter().zip(&before).any(|(a, b)| a != b));
            tasks.iter_mut().zip(plan.settings).for_each(|((task, _), set)| task.setting = set);
        }
    }
    run
}

const SKEWED: [f64; 5] = [80.0, 20.0, 20.0, 20.0, 20.0];

#[test]
fn skewed_tasks_end_together_by_weights_and_by_limits() {
    // Even shares take 110 s, and the ideal is 80 s.
    assert!(run(Lever::CpuWeight, &SKEWED, |_| 2.0, 1.0, 0.0).seconds < 82.0);
    assert!(run(Lever::DiskWeight(Device(8, 0)), &SKEWED, |_| 2.0, 1.0, 0.0).seconds < 82.0);
    assert!(run(DISK, &SKEWED, |_| 2.0, 1.0, 0.0).seconds < 86.0);
}

#[test]
fn noise_does_not_make_the_shares_swing() {
    for lever in [Lever::CpuWeight, DISK] {
        let noisy = run(lever, &SKEWED, |_| 2.0, 1.0, 0.05);
        assert!(noisy.seconds < 87.0 && noisy.changes < 30, "{} changes", noisy.changes);
    }
}

#[test]
fn a_balanced_wave_is_left_alone() {
    for lever in [Lever::CpuWeight, DISK] {
        assert_eq!(run(lever, &[20.0; 5], |_| 2.0, 1.0, 0.03).changes, 0);
    }
}

#[test]
fn limits_cost_nothing_on_a_disk_with_room_for_all() {
    assert!(run(DISK, &SKEWED, |_| 50.0, 1.0, 0.0).seconds <= 80.5);
}

#[test]
fn limits_follow_a_disk_that_slows_down_or_speeds_up() {
    let work = [80.0, 50.0, 50.0, 50.0, 50.0, 50.0];
    for (early, late) in [(2.0, 1.2), (1.2, 3.0)] {
        let capacity = |seconds| if seconds < 20.0 { early } else { late };
        let never_idle = 20.0 + (330.0 - 20.0 * early) / late;
        let seconds = run(DISK, &work, capacity, 1.0, 0.0).seconds;
        assert!(seconds < 1.1 * never_idle, "{seconds} against {never_idle}");
    }
}

fn first_plan(work: &[f64], rate: f64, outside: Outside) -> Vec<Setting> {
    let runner = |&work_left| Runner { work_left, rate, peak: rate, setting: Setting::Natural };
    let runners: Vec<_> = work.iter().map(runner).collect();
    Balancer::new(Lever::CpuWeight).step(0.0, &runners, outside).unwrap().settings
}

#[test]
fn nothing_is_done_while_another_node_ends_the_phase() {
    let with = |horizon| first_plan(&SKEWED, 0.4, Outside { horizon, others: 0.0 });
    assert_eq!(with(120.0), [Setting::Natural; 5]);
    assert!(with(90.0)[0].share() > 2.0);
}

#[test]
fn a_wave_is_levelled_within_its_part_of_a_shared_machine() {
    let plan = first_plan(&SKEWED, 0.2, Outside { horizon: 0.0, others: 1.0 });
    assert!((plan[0].share() - 2.5).abs() < 0.01 && (plan[1].share() - 0.625).abs() < 0.01);
}

proptest! {
    #[test]
    fn shares_keep_the_total_starve_none_and_favour_more_work(
        work in prop::collection::vec(prop_oneof![Just(0.0), 0.0..1e4], 1..60),
        rate in 0.001..3.0,
        others in 0.0..30.0,
    ) {
        let plan = first_plan(&work, rate, Outside { horizon: 0.0, others });
        let shares: Vec<_> = plan.iter().map(|setting| setting.share()).collect();
        prop_assert!((shares.iter().sum::<f64>() / work.len() as f64 - 1.0).abs() < 1e-3);
        for (share, own) in shares.iter().zip(&work) {
            prop_assert!(*share >= LEAST_SHARE - 1e-9 && share * rate <= rate.max(1.0) + 1e-9);
            prop_assert!(shares.iter().zip(&work).all(|(other, its)| its < own || other >= share));
        }
    }
}
