------------------------------ MODULE Contract ------------------------------
(* The contract, as predicates on what an observer sees of one run.         *)
(*                                                                          *)
(* The plan is the steps 1..Steps in order. The step Approval waits for an  *)
(* answer. The log is a sequence of events. A call is known by its position *)
(* in the log, and so is a firing: that is the token it puts in the state.  *)
(*                                                                          *)
(*   call    verb, value   start, recover, answer, fork, or rewind: recover *)
(*                         again from a copy of the same store              *)
(*   fire    call, step, given, value, valid   the step's effect happened,  *)
(*                         on the state `given` and the answer `value`      *)
(*   return  call, status, state               done, paused, refused, or    *)
(*                         rejected, when a step's result was invalid       *)
(*   kill    call                                                           *)
(*   look    store         for each step, a token or one of the three below *)
EXTENDS Integers, Sequences, TLC

CONSTANTS Steps, Approval
VARIABLE log

Absent == 0
Invalid == -1
Torn == -2

(* Sets of positions in the log. TLCEval only saves TLC from filtering again and again. *)
Events(kind) == TLCEval({i \in DOMAIN log : log[i].is = kind})
Calls(verbs) == {c \in Events("call") : log[c].verb \in verbs}
Of(c, kind) == {i \in Events(kind) : log[i].call = c}
Returned(c, status) == \E r \in Of(c, "return") : log[r].status = status

(* The nearest member on that side of j, as a set: there may be none. *)
Previous(set, j) == {i \in set : i < j /\ \A k \in set : k <= i \/ k >= j}
Following(set, j) == {i \in set : i > j /\ \A k \in set : k >= i \/ k <= j}

Holds(store) == {s \in 1..Steps : store[s] \notin {Absent, Torn}}

OnMain(kind) == {i \in Events(kind) : log[log[i].call].verb \notin {"fork", "rewind"}}
Firings(step) == {i \in OnMain("fire") : log[i].step = step}
Answers == Calls({"answer"})
Repeats == {c \in Answers : \E first \in Answers : first < c}
Faults == Events("kill") \cup {i \in Events("fire") : ~log[i].valid}
Successes == {r \in OnMain("return") : log[r].status = "done"}

(* The firing j does stored work again, or work that had every chance to be stored. *)
Recomputes(j) ==
    \/ \E k \in Events("look") : k < j /\ log[j].step \in Holds(log[k].store)
    \/ \E i \in Previous(Firings(log[j].step), j) :
          log[i].valid /\ ~\E k \in Of(log[i].call, "kill") : k < j

(* A step is also finished once the next has fired. What is left, a step cut off *)
(* between its effect and its record, may fire again: no engine can prevent it.  *)
Duplicates(j) ==
    \/ Recomputes(j)
    \/ \E i \in Previous(Firings(log[j].step), j) :
          \E k \in Of(log[i].call, "fire") : k > i

(* The calls across which the store lost a step. *)
Droppers == {c \in Calls({"start", "recover", "answer"}) :
    \E before \in Previous(Events("look"), c), after \in Following(Events("look"), c) :
        Holds(log[before].store) \ Holds(log[after].store) # {}}

(* One token for each of the first n steps, in any order. *)
Whole(state, n) ==
    /\ Len(state) = n
    /\ \A s \in 1..n : \E k \in 1..n : state[k] > 0 /\ log[state[k]].step = s

Finished == Successes # {} /\ \A s \in 1..Steps : Firings(s) # {}

(* What a call did. Its own tokens are new, so only their steps can be compared. *)
Decisions(c) ==
    LET Named(state) == [k \in DOMAIN state |->
            IF state[k] > c THEN <<log[state[k]].step>> ELSE <<Absent, state[k]>>]
    IN <<{<<log[i].step, Named(log[i].given)>> : i \in Of(c, "fire")},
         {<<log[r].status, Named(log[r].state)>> : r \in Of(c, "return")}>>

Continues ==
    /\ \A j \in OnMain("fire") : ~Recomputes(j) /\ Whole(log[j].given, log[j].step - 1)
    /\ Finished => \A r \in Successes : Whole(log[r].state, Steps)
    /\ Droppers = {}

FiresOnce == \A j \in OnMain("fire") : ~Duplicates(j)

(* A run is judged whenever no call is at work and the store has been read. One fault is *)
(* charged once: what follows a repeated answer is CO's, and an invalid result is CV's.  *)
AtRest == log # <<>> /\ log[Len(log)].is = "look"
Asked(property) ==
    /\ AtRest
    /\ property \in {"PC", "EO"} => Repeats = {}
    /\ property = "PC" => \A i \in Events("fire") : log[i].valid

(* The two with no such exception. A correct engine keeps these as well. *)
AlwaysPC == AtRest => Continues
AlwaysEO == AtRest => FiresOnce

(****************************** The properties *****************************)

PC == Asked("PC") => Continues

EO == Asked("EO") => FiresOnce

FD == Asked("FD") => \A c \in Calls({"answer", "fork"}) :
    LET outcomes == {i \in Of(c, "fire") : log[i].step = Approval}
    IN /\ \A i \in outcomes : log[i].value = log[c].value
       /\ log[c].verb = "fork" /\ Returned(c, "done") => outcomes # {}

CV == Asked("CV") =>
    \A k \in Events("look") : \A s \in 1..Steps : log[k].store[s] \notin {Invalid, Torn}

(* Of two answers that race, either may be the one to act, but not both. An answer *)
(* that comes after the approval has fired duplicates no step at all.                  *)
CO == Asked("CO") =>
    /\ \A j \in Firings(Approval) : \E c \in Answers : c < j /\ log[c].value = log[j].value
    /\ \A c \in Answers : \A j \in Of(c, "fire") :
          LET contested == log[j].step = Approval /\ \E again \in Repeats : again < j
              late == \E i \in Firings(Approval) : i < c
          IN (contested \/ late) => ~Duplicates(j)
    /\ \A c \in Repeats : c \notin Droppers

RD == Asked("RD") => \A again \in Calls({"rewind"}) :
    \A first \in Previous(Calls({"recover"}), again) : Decisions(again) = Decisions(first)

FI == Asked("FI") => \A c \in Calls({"fork"}) : ~Returned(c, "refused")

LIVE == <>Finished
=============================================================================
