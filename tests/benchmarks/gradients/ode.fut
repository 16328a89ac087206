-- Runge-Kutta steps of many predator-prey systems, and of one heat equation, by their parameters.
-- ==
-- entry: populations populations_gradient
-- random input { [4]f64 [8]f64 }
-- random input { [4]f64 [4000]f64 }

-- ==
-- entry: heat heat_gradient
-- random input { [16]f64 [16]f64 }
-- random input { [100000]f64 [100000]f64 }

def runge_kutta (f: (f64, f64) -> (f64, f64)) (h: f64) (x, y) =
  let ahead t (dx, dy) = f (x + t * dx, y + t * dy)
  let k1 = f (x, y)
  let k2 = ahead (h / 2) k1
  let k3 = ahead (h / 2) k2
  let k4 = ahead h k3
  in (x + h / 6 * (k1.0 + 2 * k2.0 + 2 * k3.0 + k4.0), y + h / 6 * (k1.1 + 2 * k2.1 + 2 * k3.1 + k4.1))

def survivors (starts: []f64) (rates: [4]f64) =
  let f (x, y) = (rates[0] * x - rates[1] * x * y, rates[2] * x * y - rates[3] * y)
  in f64.sum (map (\x -> (iterate 1000 (runge_kutta f 0.001) (x, 1)).0) starts)

entry populations rates starts = survivors starts rates
entry populations_gradient rates starts = vjp (survivors starts) rates 1

def energy [n] (start: [n]f64) (conductivity: [n]f64) =
  let step (u: [n]f64) =
    tabulate n (\i -> if i == 0 || i == n - 1 then u[i] else u[i] + 0.25 * conductivity[i] * (u[i - 1] - 2 * u[i] + u[i + 1]))
  in f64.sum (map (** 2) (iterate 200 step start))

entry heat [n] (start: [n]f64) (conductivity: [n]f64) = energy start conductivity
entry heat_gradient [n] (start: [n]f64) (conductivity: [n]f64) = vjp (energy start) conductivity 1
