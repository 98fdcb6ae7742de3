//! Queries 1 and 3 of TPC-H, on made-up tables of its schema. Nothing waits for the host before the downloads.
//!
//! Decimals are integers, as in a database: prices are in cents, and discounts and taxes in percent. Dates are days.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit::{Expr, Gpu, Op, Order, Result, SortKey, first};

const DAYS: i32 = 2400;
const Q1_LAST_DAY: i32 = DAYS - 90;
const Q3_DAY: i32 = DAYS / 2;
const Q3_SEGMENT: u8 = 1;
/// Three return flags times two line statuses.
const Q1_GROUPS: usize = 6;

#[derive(Default)]
struct Tables {
    /// A customer's key is its index.
    customer_segment: Vec<u8>,
    order_key: Vec<i64>,
    order_customer: Vec<i32>,
    order_date: Vec<i32>,
    /// The lines are sorted by this.
    line_order: Vec<i64>,
    quantity: Vec<i64>,
    price: Vec<i64>,
    discount: Vec<i64>,
    tax: Vec<i64>,
    return_flag: Vec<u8>,
    line_status: Vec<u8>,
    ship_date: Vec<i32>,
}

impl Tables {
    fn random(orders: i32) -> Self {
        let (mut rng, mut tables) = (StdRng::seed_from_u64(0), Self::default());
        tables.customer_segment.extend((0..orders / 10).map(|_| rng.random_range(0..5)));
        for order in 0..orders {
            let (key, date) = (4 * i64::from(order), rng.random_range(0..DAYS));
            tables.order_key.push(key);
            tables.order_customer.push(rng.random_range(0..orders / 10));
            tables.order_date.push(date);
            for _ in 0..rng.random_range(1..=7) {
                tables.line_order.push(key);
                tables.quantity.push(rng.random_range(1..=50));
                tables.price.push(rng.random_range(90_000..10_000_000));
                tables.discount.push(rng.random_range(0..=10));
                tables.tax.push(rng.random_range(0..=8));
                tables.return_flag.push(rng.random_range(0..3));
                tables.line_status.push(rng.random_range(0..2));
                tables.ship_date.push(date + rng.random_range(1..=121));
            }
        }
        tables
    }
}

/// The pricing summary: each group's sum of quantities, prices, discounted prices, charges and discounts, and its
/// number of lines. The query's averages are those sums over that number.
type Summary = Vec<[i64; 6]>;

fn q1_on_the_card(gpu: &Gpu, tables: &Tables) -> Result<Summary> {
    let (flag, status) = (gpu.upload(&tables.return_flag)?, gpu.upload(&tables.line_status)?);
    let (quantity, price) = (gpu.upload(&tables.quantity)?, gpu.upload(&tables.price)?);
    let (discount, tax, date) =
        (gpu.upload(&tables.discount)?, gpu.upload(&tables.tax)?, gpu.upload(&tables.ship_date)?);

    // One pass makes every sum. A line that the filter drops belongs to no group.
    let group = (Expr::of(&flag) * 2 + Expr::of(&status)).cast::<i32>();
    let group = Expr::of(&date).le(Q1_LAST_DAY).select(group, -1);
    let [quantity, price, discount, tax] = [&quantity, &price, &discount, &tax].map(Expr::of);
    let discounted = price * (100 - discount);
    let terms = Expr::zip([quantity, price, discounted, discounted * (100 + tax), discount, Expr::scalar(1)]);
    gpu.download(&gpu.scatter_reduce_each(terms, group, Op::Sum, Q1_GROUPS)?)
}

fn q1_on_the_cpu(tables: &Tables) -> Summary {
    let mut summary = vec![[0; 6]; Q1_GROUPS];
    for line in (0..tables.price.len()).filter(|&line| tables.ship_date[line] <= Q1_LAST_DAY) {
        let group = usize::from(tables.return_flag[line] * 2 + tables.line_status[line]);
        let (price, discount) = (tables.price[line], tables.discount[line]);
        let discounted = price * (100 - discount);
        let terms = [tables.quantity[line], price, discounted, discounted * (100 + tables.tax[line]), discount, 1];
        summary[group].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
    summary
}

/// The shipping priority: the key and the unshipped revenue of the ten orders that have the most, earlier ones first.
type Priorities = Vec<(i64, i64)>;

fn q3_on_the_card(gpu: &Gpu, tables: &Tables) -> Result<Priorities> {
    let (segment, customer) = (gpu.upload(&tables.customer_segment)?, gpu.upload(&tables.order_customer)?);
    let (key, date) = (gpu.upload(&tables.order_key)?, gpu.upload(&tables.order_date)?);
    let (line_order, ship_date) = (gpu.upload(&tables.line_order)?, gpu.upload(&tables.ship_date)?);
    let (price, discount) = (gpu.upload(&tables.price)?, gpu.upload(&tables.discount)?);

    // Each order has one customer, so that join is a gather.
    let is_wanted = Expr::gather(&segment, Expr::of(&customer), 0).eq(Q3_SEGMENT) & Expr::of(&date).lt(Q3_DAY);
    let (keys, dates) = (gpu.select(&key, is_wanted)?, gpu.select(&date, is_wanted)?);

    // It has many lines, so that join is the bounds of its key, expanded.
    let starts = gpu.lower_bound(&line_order, &keys, Order::ASCENDING)?;
    let ends = gpu.upper_bound(&line_order, &keys, Order::ASCENDING)?;
    let lengths = gpu.transform(first(Expr::of(&ends) - Expr::of(&starts), &keys.count))?;
    let joined = gpu.expand(first(&lengths, &keys.count), line_order.len())?;
    let line = Expr::gather(&starts, Expr::of(&joined.owners), 0) + Expr::of(&joined.ranks);
    let revenue = Expr::gather(&price, line, 0) * (100 - Expr::gather(&discount, line, 0));
    let unshipped = Expr::gather(&ship_date, line, 0).gt(Q3_DAY).select(revenue, 0);

    // Every order has a line, so the runs of owners are the wanted orders.
    let revenues = gpu.reduce_by_key(first(&joined.owners, &joined.count), &unshipped, Op::Sum)?.totals;
    let (revenues, by_date) = (revenues.slice(..key.len())?, SortKey::new(&dates.items, Order::ASCENDING));
    let ranking = gpu.argsort_columns(first(&revenues, &keys.count), Order::DESCENDING, &[by_date])?;
    let best = ranking.slice(..10)?;
    let (keys, revenues) = (gpu.gather(&keys.items, &best, 0)?, gpu.gather(&revenues, &best, 0)?);
    Ok(gpu.download(&keys)?.into_iter().zip(gpu.download(&revenues)?).collect())
}

fn q3_on_the_cpu(tables: &Tables) -> Priorities {
    let mut revenues = BTreeMap::new();
    for line in (0..tables.price.len()).filter(|&line| tables.ship_date[line] > Q3_DAY) {
        let key = tables.line_order[line];
        let order = tables.order_key.binary_search(&key).expect("every line has its order");
        let (date, customer) = (tables.order_date[order], tables.order_customer[order] as usize);
        if date < Q3_DAY && tables.customer_segment[customer] == Q3_SEGMENT {
            *revenues.entry((date, key)).or_default() += tables.price[line] * (100 - tables.discount[line]);
        }
    }
    let mut orders = Vec::from_iter(revenues.into_iter().map(|((_, key), revenue)| (key, revenue)));
    orders.sort_by_key(|&(_, revenue)| Reverse(revenue));
    orders[..10].to_vec()
}

fn main() -> Result<()> {
    let backend = warpkit_sim::install_if_no_gpu();
    println!("running on {backend}");
    let (gpu, tables) = (Gpu::new(0)?, Tables::random(if backend.is_simulator() { 5000 } else { 1_500_000 }));

    assert_eq!(q1_on_the_card(&gpu, &tables)?, q1_on_the_cpu(&tables));
    assert_eq!(q3_on_the_card(&gpu, &tables)?, q3_on_the_cpu(&tables));
    println!("on {} lines, both queries give the CPU's answers", tables.price.len());
    Ok(())
}
