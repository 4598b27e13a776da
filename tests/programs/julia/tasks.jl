# julia tasks.jl cycle|join|abandoned
# Tasks that wait for ever with no OS lock involved. It prints the addresses that a tracer should
# find, as JSON.
const lock_a, lock_b = ReentrantLock(), ReentrantLock()
const have_a, have_b = Base.Event(), Base.Event()

function take_both(first, second, mine, theirs)
    lock(first)
    notify(mine)
    wait(theirs)
    lock(second)
end

@noinline want(wanted) = (lock(wanted); nothing)

function cycle()
    one = Threads.@spawn take_both(lock_a, lock_b, have_a, have_b)
    two = Threads.@spawn take_both(lock_b, lock_a, have_b, have_a)
    return one, two
end

function join()
    lock(lock_a)
    return current_task(), Threads.@spawn want(lock_a)
end

function abandoned()
    one = Threads.@spawn want(lock_a)
    wait(one)
    return one, Threads.@spawn want(lock_a)
end

function main()
    one, two = Dict("cycle" => cycle, "join" => join, "abandoned" => abandoned)[ARGS[1]]()
    objects = ("lock_a" => lock_a, "lock_b" => lock_b, "one" => one, "two" => two)
    fields = ("\"$name\": \"0x$(string(UInt(pointer_from_objref(object)), base=16))\""
              for (name, object) in objects)
    println("{", Base.join(fields, ", "), "}\nREADY"); flush(stdout)
    GC.@preserve one wait(two)
end
main()
