------------------------------- MODULE Intent -------------------------------
(* Why FI exists. A run has been answered yes and has finished. One more    *)
(* request comes, meant either as a repeat or as a fork. A policy reacts to *)
(* what it can see of the request. Every policy is tried on every request.  *)
(*                                                                          *)
(* The run so far is the same in every case, so a policy with a memory or a *)
(* coin can do no better than one of these. Steps and Approval must be 1.   *)
EXTENDS Verdicts

CONSTANT Marked  \* whether a request says that it is a fork
VARIABLE policy

Values == {"yes", "no"}
Requests == [verb : {"answer", "fork"}, value : Values]
Seen(request) == <<request.value, Marked /\ request.verb = "fork">>
Reactions == {"refuse", "ignore"} \cup Values  \* or fire the approval on that value

Fired(c, value) ==
    [is |-> "fire", call |-> c, step |-> 1, given |-> <<>>, value |-> value, valid |-> TRUE]
Ended(c, status, token) ==
    <<[is |-> "return", call |-> c, status |-> status, state |-> <<token>>],
      [is |-> "look", store |-> <<token>>]>>

Init == /\ policy \in [{Seen(request) : request \in Requests} -> Reactions]
        /\ log = <<[is |-> "call", verb |-> "start", value |-> "none"],
                   [is |-> "return", call |-> 1, status |-> "paused", state |-> <<>>],
                   [is |-> "call", verb |-> "answer", value |-> "yes"],
                   Fired(3, "yes")>> \o Ended(3, "done", 4)

Next == /\ Repeats = {} /\ Calls({"fork"}) = {} /\ UNCHANGED policy
        /\ \E request \in Requests :
            LET c == Len(log) + 1
                reaction == policy[Seen(request)]
            IN log' = Append(log, [is |-> "call"] @@ request) \o
                CASE reaction = "refuse" -> Ended(c, "refused", 4)
                  [] reaction = "ignore" -> Ended(c, "done", 4)
                  [] OTHER -> <<Fired(c, reaction)>> \o Ended(c, "done", c + 1)

Spec == Init /\ [][Next]_<<log, policy>>

Tell == Report({<<seen, policy[seen]>> : seen \in DOMAIN policy}, FALSE)
=============================================================================
