"""The vendor's high-level functions, rebuilt on the basic API. `frontends` binds them as ``asc.adv`` and for C++."""
