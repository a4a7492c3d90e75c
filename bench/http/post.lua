-- Posts body.json once for each line of signatures.txt, with that line's serial number in it.

local pieces, before, after, signatures = {}

function init()
  local body = io.open("body.json"):read("*a")
  wrk.headers["Content-Type"] = "application/json"
  -- With Host, Content-Length, Authorization and the two that are named here, these make 30.
  for hop = 1, 25 do
    wrk.headers["X-Proxy-" .. hop] = "a value of an ordinary length"
  end
  wrk.headers["Stripe-Signature"] = "SIGNATURE"
  local text = wrk.format("POST", nil, nil, body) .. string.rep("0", 16)
  for piece in text:gmatch("(.-)" .. string.rep("0", 16)) do
    pieces[#pieces + 1] = piece
  end
  before, after = pieces[1]:match("(.*)SIGNATURE(.*)")
  signatures = io.open("signatures.txt")
end

function request()
  local line = assert(signatures:read(), "the signed events have run out")
  pieces[1] = before .. line:sub(18) .. after
  return table.concat(pieces, line:sub(1, 16))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "duration": %d, "p99": %d, "refused": %d, "lost": %d}',
    summary.requests, summary.duration, latency:percentile(99), errors.status,
    errors.connect + errors.read + errors.write + errors.timeout
  ))
end
