%% Work for Erlang that runs in compiled code, in built-in functions and in the garbage collector.
-module(work).
-export([main/0]).

paths(Width, Height) when Width == 0; Height == 0 -> 1;
paths(Width, Height) -> paths(Width - 1, Height) + paths(Width, Height - 1).

words(Count) ->
    Add = fun(I, Seen) -> maps:update_with(integer_to_binary(I rem 512), fun(N) -> N + 1 end, 1, Seen) end,
    map_size(lists:foldl(Add, #{}, lists:seq(1, Count))).

loop(End, Sum) ->
    case erlang:monotonic_time(millisecond) < End of
        true -> loop(End, Sum + paths(9, 9) + words(2000));
        false -> Sum
    end.

main() ->
    io:format("~p~n", [loop(erlang:monotonic_time(millisecond) + 2500, 0)]),
    halt().
