dist_man_MANS += man/drover-workerd.8 man/drover-serviced.8 man/drover-gateway.8
dist_man_MANS += man/drover-protocol.7
dist_man_MANS += man/droverctl.1
dist_man_MANS += man/drover-supervisord.8 man/drover.conf.5 man/drover-audit.5
dist_man_MANS += man/drover.7 man/drover-launcher.8
