//! GPT-NeoX as the Pythia models use it, which candle-transformers lacks.

use candle_core::{D, DType, IndexOp, Module, Result, Tensor, bail};
use candle_nn::ops::softmax_last_dim;
use candle_nn::rotary_emb::rope;
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, linear_no_bias};

#[derive(serde::Deserialize)]
pub struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f64,
    rotary_pct: f32,
    rotary_emb_base: f32,
    use_parallel_residual: bool,
    hidden_act: String,
}

pub struct NeoX {
    embedding: Embedding,
    layers: Vec<Layer>,
    norm: LayerNorm,
    head: Linear,
    /// Of each position's rotary angles.
    cos: Tensor,
    sin: Tensor,
}

/// One layer's keys and values so far.
type Past = Option<(Tensor, Tensor)>;

impl NeoX {
    pub fn load(weights: VarBuilder, config: &Config) -> Result<Self> {
        if !config.use_parallel_residual || config.hidden_act != "gelu" {
            bail!("only a GPT-NeoX with parallel residuals and gelu is supported");
        }
        let (width, body, device) = (config.hidden_size, weights.pp("gpt_neox"), weights.device());
        let pairs = ((width / config.num_attention_heads) as f32 * config.rotary_pct) as usize / 2;
        let speeds = (0..pairs).map(|pair| config.rotary_emb_base.powf(-(pair as f32) / pairs as f32));
        let positions = Tensor::arange(0.0, config.max_position_embeddings as f32, device)?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&Tensor::from_iter(speeds, device)?)?;
        let layers = (0..config.num_hidden_layers).map(|layer| Layer::load(body.pp("layers").pp(layer), config));
        Ok(Self {
            embedding: embedding(config.vocab_size, width, body.pp("embed_in"))?,
            layers: layers.collect::<Result<_>>()?,
            norm: layer_norm(width, config.layer_norm_eps, body.pp("final_layer_norm"))?,
            head: linear_no_bias(width, config.vocab_size, weights.pp("embed_out"))?,
            cos: angles.cos()?,
            sin: angles.sin()?,
        })
    }

    pub fn cache(&self) -> Vec<Past> {
        vec![None; self.layers.len()]
    }

    /// Takes the whole prompt at position 0, and after it one token at a time.
    pub fn forward(&self, tokens: &Tensor, position: usize, cache: &mut [Past]) -> Result<Tensor> {
        let count = tokens.dim(1)?;
        let (cos, sin) = (self.cos.narrow(0, position, count)?, self.sin.narrow(0, position, count)?);
        let mut x = self.embedding.forward(tokens)?;
        for (layer, past) in self.layers.iter().zip(cache) {
            x = ((layer.attend(&x, (&cos, &sin), past)? + layer.feed_forward(&x)?)? + x)?;
        }
        x.i((.., count - 1))?.contiguous()?.apply(&self.norm)?.apply(&self.head)
    }
}

struct Layer {
    heads: usize,
    attention_norm: LayerNorm,
    query_key_value: Linear,
    dense: Linear,
    mlp_norm: LayerNorm,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: VarBuilder, config: &Config) -> Result<Self> {
        let (width, inner, epsilon) = (config.hidden_size, config.intermediate_size, config.layer_norm_eps);
        Ok(Self {
            heads: config.num_attention_heads,
            attention_norm: layer_norm(width, epsilon, weights.pp("input_layernorm"))?,
            query_key_value: linear(width, 3 * width, weights.pp("attention.query_key_value"))?,
            dense: linear(width, width, weights.pp("attention.dense"))?,
            mlp_norm: layer_norm(width, epsilon, weights.pp("post_attention_layernorm"))?,
            up: linear(width, inner, weights.pp("mlp.dense_h_to_4h"))?,
            down: linear(inner, width, weights.pp("mlp.dense_4h_to_h"))?,
        })
    }

    fn attend(&self, x: &Tensor, (cos, sin): (&Tensor, &Tensor), past: &mut Past) -> Result<Tensor> {
        let (batch, count, width) = x.dims3()?;
        let (head, turned) = (width / self.heads, 2 * cos.dim(1)?);
        let joined = x.apply(&self.attention_norm)?.apply(&self.query_key_value)?;
        let parts = joined.reshape((batch, count, self.heads, 3 * head))?.transpose(1, 2)?.chunk(3, D::Minus1)?;

        // Only the first few of a head's channels rotate.
        let rotate = |part: &Tensor| {
            let front = rope(&part.narrow(3, 0, turned)?.contiguous()?, cos, sin)?;
            Tensor::cat(&[front, part.narrow(3, turned, head - turned)?.contiguous()?], 3)
        };
        let (queries, mut keys, mut values) = (rotate(&parts[0])?, rotate(&parts[1])?, parts[2].contiguous()?);
        if let Some((old_keys, old_values)) = past.take() {
            (keys, values) = (Tensor::cat(&[old_keys, keys], 2)?, Tensor::cat(&[old_values, values], 2)?);
        }

        let mut scores = (queries.matmul(&keys.t()?)? / (head as f64).sqrt())?;
        if count > 1 {
            // The logarithm of a triangle of ones is 0 for the past and −∞ for the future.
            scores = scores.broadcast_add(&Tensor::tril2(count, DType::F32, x.device())?.log()?)?;
        }
        let mixed = softmax_last_dim(&scores)?.matmul(&values)?;
        *past = Some((keys, values));
        mixed.transpose(1, 2)?.reshape((batch, count, width))?.apply(&self.dense)
    }

    fn feed_forward(&self, x: &Tensor) -> Result<Tensor> {
        x.apply(&self.mlp_norm)?.apply(&self.up)?.gelu_erf()?.apply(&self.down)
    }
}
