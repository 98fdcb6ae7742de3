//! Bins Gaussian splats for a tile renderer: for each tile of the screen, the splats that touch it, nearest first.
//! Nothing waits for the host before the download.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit::{Expr, Gpu, Order, Result, first};

/// A tile's side, in pixels.
const TILE: f32 = 16.0;
const TILES_ACROSS: u32 = 120;
const TILES_DOWN: u32 = 68;
const TILES: usize = (TILES_ACROSS * TILES_DOWN) as usize;
/// How many tiles an average splat may touch.
const ROOM_PER_SPLAT: usize = 16;

/// Projected onto the screen. Depths are positive.
struct Splats {
    x: Vec<f32>,
    y: Vec<f32>,
    radius: Vec<f32>,
    depth: Vec<f32>,
}

/// The splats of tile `t` are `splats[offsets[t]..offsets[t + 1]]`.
#[derive(PartialEq)]
struct Binned {
    offsets: Vec<u32>,
    splats: Vec<u32>,
}

/// The first tile that a splat touches along one axis, and how many it does. A cast takes a negative number to 0.
fn tile_span<'a>(centre: Expr<'a, f32>, radius: Expr<'a, f32>, tiles: u32) -> (Expr<'a, u32>, Expr<'a, u32>) {
    let start = ((centre - radius) / TILE).cast::<u32>().min(tiles);
    (start, ((centre + radius) / TILE + 1.0).cast::<u32>().min(tiles) - start)
}

fn on_the_card(gpu: &Gpu, splats: &Splats) -> Result<Binned> {
    let (x, y) = (gpu.upload(&splats.x)?, gpu.upload(&splats.y)?);
    let (radius, depth) = (gpu.upload(&splats.radius)?, gpu.upload(&splats.depth)?);

    // Make a pair of each splat and each tile that it touches.
    let (_, across) = tile_span(Expr::of(&x), Expr::of(&radius), TILES_ACROSS);
    let (_, down) = tile_span(Expr::of(&y), Expr::of(&radius), TILES_DOWN);
    let mut pairs = gpu.expand(&gpu.transform(across * down)?, ROOM_PER_SPLAT * x.len())?;

    // A pair's rank says which of its splat's tiles it has. Its key is that tile, and then the depth.
    let (splat, rank) = (Expr::of(&pairs.owners), Expr::of(&pairs.ranks));
    let [x, y, radius, depth] = [&x, &y, &radius, &depth].map(|column| Expr::gather(column, splat, 0.0));
    let ((left, across), (top, _)) = (tile_span(x, radius, TILES_ACROSS), tile_span(y, radius, TILES_DOWN));
    let tile = (top + rank / across) * TILES_ACROSS + left + rank % across;
    let key = (tile.cast::<u64>() << 32) | depth.bit_cast::<u32>().cast::<u64>();

    // Sort the pairs, and find where each tile's begin.
    let mut keys = gpu.transform(first(key, &pairs.count))?;
    gpu.sort_pairs(first(&mut keys, &pairs.count), &mut pairs.owners, Order::ASCENDING)?;
    let first_keys = (Expr::index() << 32).with_len(TILES + 1);
    let offsets = gpu.download(&gpu.lower_bound(first(&keys, &pairs.count), first_keys, Order::ASCENDING)?)?;

    assert!(gpu.download_one(&pairs.count)? as usize <= keys.len(), "some pairs had no room");
    Ok(Binned { offsets, splats: gpu.download_counted(first(&pairs.owners, &pairs.count))? })
}

fn on_the_cpu(Splats { x, y, radius, depth }: &Splats) -> Binned {
    let mut tiles = vec![Vec::new(); TILES];
    for (splat, radius) in radius.iter().enumerate() {
        let span =
            |centre: f32, most| ((centre - radius) / TILE) as u32..(((centre + radius) / TILE + 1.0) as u32).min(most);
        for row in span(y[splat], TILES_DOWN) {
            span(x[splat], TILES_ACROSS)
                .for_each(|column| tiles[(row * TILES_ACROSS + column) as usize].push(splat as u32));
        }
    }
    let mut binned = Binned { offsets: vec![0], splats: Vec::new() };
    for mut tile in tiles {
        tile.sort_by(|&a, &b| depth[a as usize].total_cmp(&depth[b as usize]));
        binned.splats.extend(tile);
        binned.offsets.push(binned.splats.len() as u32);
    }
    binned
}

fn main() -> Result<()> {
    let backend = warpkit_sim::install_if_no_gpu();
    println!("running on {backend}");
    let (count, mut rng) = (if backend.is_simulator() { 2000 } else { 1_000_000 }, StdRng::seed_from_u64(0));
    let mut column = |value: fn(f32) -> f32| Vec::from_iter((0..count).map(|_| value(rng.random())));
    let splats = Splats {
        x: column(|unit| unit * 2100.0 - 100.0),
        y: column(|unit| unit * 1300.0 - 100.0),
        radius: column(|unit| 2.0 / (unit + 0.01)),
        depth: column(|unit| unit * 50.0 + 0.1),
    };

    let binned = on_the_card(&Gpu::new(0)?, &splats)?;
    assert!(binned == on_the_cpu(&splats), "the card and the CPU disagree");
    println!("{count} splats touch tiles {} times, and every tile's list equals the CPU's", binned.splats.len());
    Ok(())
}
