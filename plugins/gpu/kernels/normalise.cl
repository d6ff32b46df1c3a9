// Softmax, or with LAYER_NORM layer normalisation. A work-item takes one row.

#ifdef LAYER_NORM

KERNEL void layer_norm(INPUT(in), INPUT(scale), INPUT(bias), OUTPUT(out), int rows, int length,
                       float epsilon) {
  if (GLOBAL_ID(0) >= rows) {
    return;
  }
  in += in_at + GLOBAL_ID(0) * length;
  out += out_at + GLOBAL_ID(0) * length;
  float mean = 0.0f;
  for (int i = 0; i < length; ++i) {
    mean += in[i];
  }
  mean /= length;
  float squares = 0.0f;
  for (int i = 0; i < length; ++i) {
    squares += (in[i] - mean) * (in[i] - mean);
  }
  const float inverse_deviation = 1.0f / sqrt(squares / length + epsilon);
  for (int i = 0; i < length; ++i) {
    out[i] = (in[i] - mean) * inverse_deviation * scale[scale_at + i] + bias[bias_at + i];
  }
}

#else

KERNEL void softmax(INPUT(in), OUTPUT(out), int rows, int length) {
  if (GLOBAL_ID(0) >= rows) {
    return;
  }
  in += in_at + GLOBAL_ID(0) * length;
  out += out_at + GLOBAL_ID(0) * length;
  float peak = in[0];
  for (int i = 1; i < length; ++i) {
    peak = fmax(peak, in[i]);
  }
  float sum = 0.0f;
  for (int i = 0; i < length; ++i) {
    out[i] = exp(in[i] - peak);
    sum += out[i];
  }
  for (int i = 0; i < length; ++i) {
    out[i] /= sum;
  }
}

#endif
