-- For wrk. Arguments: the body's template, the rows in one call, the rows in all, and the texts to expect.
-- A call's id is its <n>, so that each answer can be checked against its own question.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

-- The load generator shares the machine, so each template is turned into a function once.
local function compile(template)
  local code = ("%q"):format(template):gsub("<n>", '"..n.."'):gsub("<last>", '"..(n + span - 1).."')
  return loadstring("return function(n) return " .. code .. " end")()
end

function init(args)
  body, span = compile(args[1]), tonumber(args[2])
  range = tonumber(args[3]) - span
  expected = {}
  for index = 4, #args do
    table.insert(expected, compile(args[index]))
  end
  head = wrk.format("POST"):sub(1, -3) .. "Content-Length: "
  right, wrong, position = 0, 0, os.time() * 7919 % range
end

function request()
  position = position % range + 1
  local text = body(position)
  return head .. #text .. "\r\n\r\n" .. text
end

local function is_right(status, answer)
  -- Some servers put the id after the result.
  local n = tonumber(answer:sub(1, 80):match('"id": ?(%d+)') or answer:sub(-80):match('"id": ?(%d+)%s*}%s*$'))
  if status ~= 200 or not n or answer:find('"isError":true', 1, true) then
    return false
  end
  for _, text in ipairs(expected) do
    if not answer:find(text(n), 1, true) then
      return false
    end
  end
  return true
end

function response(status, headers, answer)
  if is_right(status, answer) then
    right = right + 1
  else
    wrong = wrong + 1
    if wrong == 1 then
      print(status, answer:sub(1, 1000))
    end
  end
end

function done(summary, latency)
  local failed = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  local thread = threads[1]
  print("RESULT", thread:get("right"), thread:get("wrong") + failed, summary.duration, latency:percentile(99))
end
