//! A mixture of experts' dispatch: routing and alignment against SGLang's, and moving the rows against a copy.

use anyhow::{Result, ensure};
use warpkit::moe::{Aligned, Alignment, Router, Routes, Routing};
use warpkit::{Buffer, Gpu, bf16, reference, rows};

use super::logits::Logit;
use crate::case::{Case, Input, Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

const TOKENS: [usize; 4] = [1, 64, 1024, 16_384];
const K: usize = 8;

/// The variants of `peers/sglang_experts.cu`.
const FOUR_WARPS: usize = 0;
const ONE_WARP: usize = 1;
const GRID: usize = 0;
const ONE_BLOCK: usize = 2;
const ONE_TOKEN: usize = 4;

#[derive(Clone, Copy)]
struct Model {
    label: &'static str,
    experts: usize,
    routing: Routing,
    is_biased: bool,
    /// Of the logits, whose deviation is 3.
    mean: f32,
}

impl Model {
    fn softmax(experts: usize) -> Self {
        Self { label: "softmax", experts, routing: Routing::softmax(K).renormalized(), is_biased: false, mean: 0.0 }
    }

    fn name<T>(&self, algorithm: &str, tokens: usize) -> String {
        format!("{algorithm}/{}/{}/{tokens}x{}/k{}", self.label, name_of::<T>(), self.experts, self.routing.k)
    }
}

pub fn run(race: &Race) -> Result<()> {
    let deepseek_v3 = Routing::sigmoid(K).groups(8, 4).group_by_best_two().renormalized().scale(2.5);
    let grouped = Model { label: "grouped", routing: deepseek_v3, is_biased: true, ..Model::softmax(256) };
    let wide = Model {
        label: "sigmoid",
        routing: Routing::sigmoid(16).renormalized(),
        is_biased: true,
        ..Model::softmax(896)
    };
    let widest = Model { routing: Routing::softmax(64).renormalized(), ..Model::softmax(2048) };
    // The chosen logits have both signs and many exponents.
    let centred = Model { label: "softmax_near_zero", mean: -6.5, ..Model::softmax(256) };
    let models = [Model::softmax(128), Model::softmax(256), grouped];
    for tokens in TOKENS {
        let target = Target::Peer(if tokens == 16_384 { 1.1 } else { 1.0 });
        models.iter().try_for_each(|&model| route::<f32>(race, model, tokens, target.clone()))?;
        route::<f32>(race, centred, tokens, target)?;
        route::<bf16>(race, Model::softmax(256), tokens, Target::None)?;
        route::<f32>(race, wide, tokens, Target::None)?;
        route::<f32>(race, widest, tokens, Target::None)?;
    }
    for (experts, tokens) in
        [128, 256].into_iter().flat_map(|experts| [1, 8, 64, 1024, 16_384].map(|tokens| (experts, tokens)))
    {
        align(race, Model::softmax(experts), tokens)?;
    }
    for tokens in [1, 8, 32, 64] {
        models.iter().try_for_each(|&model| route_and_align(race, model, tokens))?;
    }
    for (hidden, tokens) in [2048, 7168].into_iter().flat_map(|hidden| TOKENS.map(|tokens| (hidden, tokens))) {
        move_rows(race, tokens, hidden)?;
    }
    Ok(())
}

/// As engines choose it.
fn block_size(tokens: usize) -> usize {
    if tokens <= 64 { 16 } else { 64 }
}

/// SGLang's ways to align so many tokens.
fn aligners(tokens: usize) -> impl Iterator<Item = usize> {
    [(GRID, usize::MAX), (ONE_BLOCK, 128), (ONE_TOKEN, 1)]
        .into_iter()
        .filter(move |way| tokens <= way.1)
        .map(|way| way.0)
}

/// A layer's inputs, and room for one side's results.
struct Layer<T> {
    model: Model,
    tokens: usize,
    logits: Input<T>,
    bias: Option<Buffer<f32>>,
}

struct Results {
    weights: Buffer<f32>,
    experts: Buffer<u32>,
    aligned: Aligned,
}

impl<T: Logit> Layer<T> {
    fn new(case: &Case, model: Model, tokens: usize) -> Result<Self> {
        let bias = Vec::from_iter((0..model.experts).map(|expert| (expert as f32 * 2.4).sin() / 7.0));
        let bias = model.is_biased.then(|| case.gpu.upload(&bias)).transpose()?;
        let normal = case.gpu.download(&case.input::<f32>(Values::Normal, tokens, model.experts)?.view(0))?;
        let logits = Vec::from_iter(normal.into_iter().map(|logit| T::FROM_F32(logit + model.mean)));
        Ok(Self { model, tokens, logits: case.upload(&logits)?, bias })
    }

    fn router(&self) -> Router<'_> {
        self.bias.iter().fold(Router::new(self.model.routing), Router::bias)
    }

    fn alignment(&self) -> Alignment<'static> {
        Alignment::new(self.model.experts, block_size(self.tokens))
    }

    fn results(&self, gpu: &Gpu) -> Result<Results> {
        let routes = self.tokens * self.model.routing.k;
        let aligned = Aligned::zeros(gpu, routes, self.alignment())?;
        Ok(Results { weights: gpu.zeros(routes)?, experts: gpu.zeros(routes)?, aligned })
    }

    fn route(&self, gpu: &Gpu) -> Result<Routes> {
        Ok(gpu.route(rows(&self.logits.view(0), self.model.experts), self.router())?)
    }

    fn problem(&self, call: usize, Results { weights, experts, aligned }: &Results) -> Problem {
        let (logits, bias) = (self.logits.address(call), self.bias.as_ref().map_or(0, address));
        let (routes, blocks) = (address(&aligned.routes), address(&aligned.block_experts));
        let buffers = [logits, bias, address(weights), address(experts), routes, blocks];
        Problem::new(&buffers, self.tokens, self.model.experts).parameter(block_size(self.tokens))
    }

    fn check_first_token(&self, gpu: &Gpu, ours: &Results) -> Result<()> {
        let logits = gpu.download(&self.logits.view(0).slice(..self.model.experts))?;
        let bias = self.bias.as_ref().map(|bias| gpu.download(bias)).transpose()?;
        let actual = gpu.download(&ours.experts)?.into_iter().zip(gpu.download(&ours.weights)?);
        for ((expert, weight), due) in actual.zip(reference::route(&logits, bias.as_deref(), self.model.routing)?) {
            let is_right = expert as usize == due.0 && (f64::from(weight) / due.1 - 1.0).abs() < 1e-5;
            ensure!(is_right, "the first token's routes are wrong");
        }
        Ok(())
    }

    /// SGLang's order within an expert varies, so only its blocks can be compared.
    fn check_aligned(&self, gpu: &Gpu, ours: &Results, theirs: &Results) -> Result<()> {
        let ids = Vec::from_iter(gpu.download(&ours.experts)?.into_iter().map(|id| id as usize));
        let due = reference::align(&ids, self.model.experts, block_size(self.tokens))?;
        let is_right =
            gpu.download(&ours.aligned.routes)? == due.routes && gpu.download(&ours.aligned.places)? == due.places;
        ensure!(is_right, "the aligned routes are wrong");
        let used = due.total[0] as usize / block_size(self.tokens);
        let blocks = |results: &Results| gpu.download(&results.aligned.block_experts.as_view().slice(..used));
        ensure!(blocks(ours)? == blocks(theirs)?, "the blocks' experts differ");
        Ok(())
    }
}

/// SGLang runs if there is a target.
fn route<T: Logit>(race: &Race, model: Model, tokens: usize, target: Target) -> Result<()> {
    let traffic = (tokens * model.experts * size_of::<T>(), tokens * model.routing.k * 8);
    race.case(model.name::<T>("route", tokens), target.clone(), traffic, |case| {
        let layer = Layer::<T>::new(case, model, tokens)?;
        let (mut ours, theirs) = (layer.results(case.gpu)?, layer.results(case.gpu)?);
        case.ours(|gpu, call| {
            let logits = layer.logits.view(call);
            gpu.route_into(rows(&logits, model.experts), layer.router(), &mut ours.weights, &mut ours.experts)
        })?;
        if target != Target::None {
            for variant in [ONE_WARP, FOUR_WARPS] {
                case.peer("SGLang", "sglang_experts::route", |call| layer.problem(call, &theirs).variant(variant))?;
            }
            case.check_same(&ours.experts, &theirs.experts)?;
        }
        layer.check_first_token(case.gpu, &ours)
    })
}

fn align(race: &Race, model: Model, tokens: usize) -> Result<()> {
    let name = format!("align/block{}/u32/{tokens}x{}/k{K}", block_size(tokens), model.experts);
    let target = Target::Peer(if tokens == 16_384 { 3.0 } else { 1.0 });
    race.case(name, target, (tokens * K * 4, tokens * K * 8), |case| {
        let (gpu, layer) = (case.gpu, Layer::<f32>::new(case, model, tokens)?);
        let mut ours = Results { experts: layer.route(gpu)?.experts, ..layer.results(gpu)? };
        let theirs = Results { experts: layer.route(gpu)?.experts, ..layer.results(gpu)? };
        case.ours(|gpu, _| gpu.align_into(&ours.experts, layer.alignment(), &mut ours.aligned))?;
        for variant in aligners(tokens) {
            case.peer("SGLang", "sglang_experts::align", |call| layer.problem(call, &theirs).variant(variant))?;
        }
        layer.check_aligned(gpu, &ours, &theirs)
    })
}

fn route_and_align(race: &Race, model: Model, tokens: usize) -> Result<()> {
    let traffic = (tokens * model.experts * 4, tokens * K * 16);
    race.case(model.name::<f32>("route_and_align", tokens), Target::Peer(1.2), traffic, |case| {
        let layer = Layer::<f32>::new(case, model, tokens)?;
        let (mut ours, theirs) = (layer.results(case.gpu)?, layer.results(case.gpu)?);
        case.ours(|gpu, call| {
            let (logits, Results { weights, experts, aligned }) = (layer.logits.view(call), &mut ours);
            let logits = rows(&logits, model.experts);
            gpu.route_and_align_into(logits, layer.router(), layer.alignment(), weights, experts, aligned)
        })?;
        for variant in aligners(tokens).flat_map(|aligner| [aligner + ONE_WARP, aligner + FOUR_WARPS]) {
            let problem = |call| layer.problem(call, &theirs).variant(variant);
            case.peer("SGLang", "sglang_experts::route_and_align", problem)?;
        }
        layer.check_first_token(case.gpu, &ours)?;
        layer.check_aligned(case.gpu, &ours, &theirs)
    })
}

/// The floor of a permute is a copy of as many rows as it writes, and that of a combine reads k for each that it writes.
fn move_rows(race: &Race, tokens: usize, hidden: usize) -> Result<()> {
    let (model, bytes) = (Model::softmax(256), tokens * hidden * size_of::<bf16>());
    let name = |algorithm| format!("{algorithm}/routes/bf16/{tokens}x{hidden}/k{K}");
    // A few tokens' time is the latency of an index and then a row, where a copy has only the row's.
    let target = if tokens >= 1024 { Target::Floor(0.9) } else { Target::None };
    let dispatch = |case: &Case| -> Result<_> {
        let routes = Layer::<f32>::new(case, model, tokens)?.route(case.gpu)?;
        Ok((case.gpu.align(&routes.experts, Alignment::new(model.experts, 1))?, routes.weights))
    };
    let row = |gpu: &Gpu, items: &Buffer<bf16>| gpu.download(&items.as_view().slice(..hidden));

    race.case(name("gather_rows"), target.clone(), (K * bytes, K * bytes), |case| {
        let (gpu, items, (aligned, _)) =
            (case.gpu, case.input::<bf16>(Values::Normal, tokens, hidden)?, dispatch(case)?);
        let mut results = gpu.zeros(tokens * K * hidden)?;
        case.ours(|gpu, call| gpu.gather_rows_into(rows(&items.view(call), hidden), &aligned.routes, K, &mut results))?;
        let token = gpu.download(&aligned.routes)?[0] as usize / K;
        let due = gpu.download(&items.view(0).slice(token * hidden..(token + 1) * hidden))?;
        ensure!(row(gpu, &results)? == due, "the first row is wrong");
        Ok(())
    })?;
    race.case(name("combine_rows"), target, (K * bytes, bytes), |case| {
        let (gpu, items) = (case.gpu, case.input::<bf16>(Values::Normal, tokens * K, hidden)?);
        let ((aligned, weights), mut results) = (dispatch(case)?, gpu.zeros(tokens * hidden)?);
        let places = rows(&aligned.places, K);
        case.ours(|gpu, call| gpu.combine_rows_into(rows(&items.view(call), hidden), places, &weights, &mut results))?;
        let named = gpu.gather_rows(rows(&items.view(0), hidden), &aligned.places.as_view().slice(..K), 1)?;
        let (named, in_order) = (gpu.download(&named)?, Vec::from_iter(0..K));
        let due = reference::combine_rows(&named, hidden, &in_order, &gpu.download(&weights)?);
        ensure!(row(gpu, &results)? == due, "the first row is wrong");
        Ok(())
    })
}
