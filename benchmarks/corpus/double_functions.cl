// exp, log, pow and atan in f64.
// large: grid 131072 group 128 args out:f64x131072 in:f64x131072

kernel void double_functions(global double *out, global const double *in) {
    double x = in[get_global_id(0)];
    out[get_global_id(0)] = exp(-3 * x) + log(2 + x) * atan(5 * x) + pow(2 + x, x);
}
