//! `SELECT shop, day, SUM(cents) FROM sales WHERE quantity > 2 GROUP BY shop, day`, with no wait before the download.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit::{Expr, Gpu, Op, Order, Result};

const SHOPS: u16 = 200;
const DAYS: u16 = 365;

struct Sales {
    shop: Vec<u16>,
    day: Vec<u16>,
    quantity: Vec<u8>,
    cents: Vec<u32>,
}

/// The cents for each shop and day.
type Totals = BTreeMap<(u16, u16), u64>;

fn on_the_card(gpu: &Gpu, sales: &Sales) -> Result<Totals> {
    let (shop, day) = (gpu.upload(&sales.shop)?, gpu.upload(&sales.day)?);
    let (quantity, cents) = (gpu.upload(&sales.quantity)?, gpu.upload(&sales.cents)?);

    // Pack the two keys into one, and keep the rows that pass the filter.
    let packed = gpu.transform((Expr::of(&shop).cast::<u32>() << 16) | Expr::of(&day).cast::<u32>())?;
    let passes = Expr::of(&quantity).gt(2);
    let (mut keys, mut values) = (gpu.select(&packed, passes)?, gpu.select(&cents, passes)?);

    // Bring equal keys together and sum their values. How many rows are left is known only to the card.
    gpu.sort_pairs(&mut keys, &mut values.items, Order::ASCENDING)?;
    let most = usize::from(SHOPS) * usize::from(DAYS);
    let (mut groups, mut sums, mut count) = (gpu.uninit(most)?, gpu.uninit::<u64>(most)?, gpu.uninit(1)?);
    gpu.reduce_by_key_into(&keys, &values.items, Op::Sum, &mut groups, &mut sums, &mut count)?;

    let count = gpu.download_one(&count)? as usize;
    let groups = gpu.download(&groups)?.into_iter().map(|key| ((key >> 16) as u16, key as u16));
    Ok(groups.zip(gpu.download(&sums)?).take(count).collect())
}

fn on_the_cpu(sales: &Sales) -> Totals {
    let mut totals = Totals::new();
    for row in (0..sales.cents.len()).filter(|&row| sales.quantity[row] > 2) {
        *totals.entry((sales.shop[row], sales.day[row])).or_default() += u64::from(sales.cents[row]);
    }
    totals
}

fn main() -> Result<()> {
    let backend = warpkit_sim::install_if_no_gpu();
    println!("running on {backend}");
    let rows = if backend.is_simulator() { 20_000 } else { 10_000_000 };
    let mut rng = StdRng::seed_from_u64(0);
    let sales = Sales {
        shop: (0..rows).map(|_| rng.random_range(0..SHOPS)).collect(),
        day: (0..rows).map(|_| rng.random_range(0..DAYS)).collect(),
        quantity: (0..rows).map(|_| rng.random_range(1..=6)).collect(),
        cents: (0..rows).map(|_| rng.random_range(0..100_000_000)).collect(),
    };

    let totals = on_the_card(&Gpu::new(0)?, &sales)?;
    assert!(totals == on_the_cpu(&sales), "the card and the CPU disagree");
    println!("{rows} rows make {} groups, and every sum equals the CPU's", totals.len());
    Ok(())
}
