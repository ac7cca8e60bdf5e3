-- Work for LuaJIT that spends its time in compiled traces, in the interpreter and in the runtime.
local function words(count)
    local seen, sum = {}, 0
    for i = 1, count do
        seen[i % 512 + 1] = "n" .. i
        sum = sum + math.sqrt(i) + math.cos(i)
    end
    return sum
end

local function paths(width, height)
    if width == 0 or height == 0 then return 1 end
    return paths(width - 1, height) + paths(width, height - 1)
end

local function sorted(count)
    local values = {}
    for i = 1, count do values[i] = (i * 7919) % 10007 end
    table.sort(values, function(a, b) return a > b end)
    return values[1]
end

local start = os.clock()
words(3e6)
paths(14, 14)
sorted(2e5)
print(os.clock() - start)
